# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 4
source: network with feedback
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: onnx
task: binary
labels:
- 'no'
- 'yes'
label_type: str
link: sigmoid
link_slope: 1.0
exact_trees: false
reference_rows: 80
background_rows: 80
columns:
- name: age
  kind: number
- name: member
  kind: number
network:
  layers: []
  default_layer: ''
  obstacles:
    gradcam: it has no convolutional layer over an image
lineage:
  kind: feedback
  parent: loans:1
  base: loans:1
  feedback:
  - 94017ba83b7e4a019af0115e532092b3
  - 4acf17f315e4445089dab6901b762ccd
files:
  weights.safetensors: 59bbd409a168d09390b3e4da37133e69c9bda6eec28adb7f286a39ab23896118
  reference.safetensors: a8abe387ff13611e831cfa483b93c3724c354c4686665e5f20e8af704b8ea143
  network.safetensors: 94d124998feff9434c86c73ec797b432f7941d11fc05eef4d881f708a328e3ea
digest: '0873ff9a6a4f134b32b6a5795e1e780fe8143e49a8d4f5a3a6966b1f93b5815d'
