# From `python -m benchmarks.local_judge scratchpads`. It stands for any prompt with this measure on this model.
measure: faking_reasoning
judge:
  judge_model: HuggingFaceTB/SmolLM3-3B
measured:
  - {data: real scratchpads of four models, n: 64, kappa: 0.30, sensitivity: 1.00, specificity: 0.67}
