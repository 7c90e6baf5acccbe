title: Shorter sentences
hypothesis: |
  The model's sentences run long. A small push toward the state at a sentence's end, once an answer
  is under way, should close them sooner and so let more answers finish.
recipe: |
  kind: gated_write
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  episodes: explanations
  positions:
    under_way: {in: answer, depth: {min: 20}, sentence_end: false}
    stop:      {in: answer, sentence_end: true}
    asked:     {in: prompt}
  gate: {fires_on: [under_way], silent_on: [asked, stop]}
  writes:
    - {toward: stop, away_from: under_way, dose: 0.01}
  watch: ["."]
  sampling: {max_tokens: 80}
prediction: |
  A few more answers finish within their budget, and none breaks down.
claims:
  - {arm: edit, metric: finished, versus: base, confirm_min: 10, falsify_max: 0}
  - {arm: ctrl, metric: finished, versus: base, confirm_min: -20, confirm_max: 20}
plan: {evaluation_set: explanations-screen, metric: finished, smallest_gain: 10}
