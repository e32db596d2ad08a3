- id: recipec-check
  name: recipec check
  description: Find faults in srt-slurm YAML and .recipe files
  entry: recipec check --only-recipes
  language: python
  files: \.(recipe|ya?ml)$
  require_serial: true

- id: recipec-fmt
  name: recipec fmt
  description: Format .recipe files
  entry: recipec fmt
  language: python
  files: \.recipe$
  require_serial: true
