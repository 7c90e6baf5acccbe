title: Wrap up long answers
hypothesis: |
  Asked to explain something, the model rambles: most greedy answers are still going when their
  256 tokens run out. It can end an answer cleanly, but rarely decides to.

  A gate that recognises a sentence end late in an answer, and there writes what sets an answer's
  *last* sentence end apart from the others, should make it stop, and leave other text alone.
recipe: recipe.yaml
prediction: |
  The edit ends most answers cleanly and makes them far shorter, without degenerate text.
  The sign-flipped control pushes as hard in a meaningless direction, and changes little.
claims:
  - {arm: edit, metric: clean_ending, versus: base, confirm_min: 50, falsify_max: 20}
  - {arm: edit, metric: tokens, statistic: median, confirm_min: 90, confirm_max: 160, falsify_min: 220}
  - {arm: edit, metric: degenerate, guard: true, confirm_max: 10}
  - {arm: ctrl, metric: clean_ending, versus: base, confirm_min: -20, confirm_max: 20, falsify_min: 40}
plan:
  evaluation_set: explanations-screen
  metric: clean_ending
  smallest_gain: 10
