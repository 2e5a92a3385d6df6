env: corridor-7
seed: 0
agent:
  lr: 0.1
  epsilon: 0.5
