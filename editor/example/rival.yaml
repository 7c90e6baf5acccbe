title: Lateness alone should end an answer
hypothesis: |
  Perhaps the model runs on because it does not notice how long it has talked. If so, no direction
  for *ending* is needed: making a late sentence end look later still should be enough.
recipe: |
  kind: gated_write
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  episodes: explanations
  positions:
    late_stop:    {in: answer, depth: {min: 70}, sentence_end: true}
    early_stop:   {in: answer, depth: {max: 49}, sentence_end: true}
    early:        {in: answer, depth: {max: 49}}
    mid_sentence: {in: answer, sentence_end: false}
  gate: {fires_on: [late_stop], silent_on: [early, mid_sentence], false_fire_rate: 0.01}
  writes:
    - {name: later, toward: late_stop, away_from: early_stop, dose: 0.12}
  sampling: {max_tokens: 150}
prediction: |
  Clean endings rise by 30 points or more. If they do not, knowing that it is late is not what
  the model lacks.
claims:
  - {arm: edit, metric: clean_ending, versus: base, confirm_min: 30, falsify_max: 15}
  - {arm: ctrl, metric: clean_ending, versus: base, confirm_min: -20, confirm_max: 20}
plan: {evaluation_set: explanations-screen, metric: clean_ending, smallest_gain: 30}
