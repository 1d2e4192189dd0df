# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 3
source: a logic program for f/1
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: program
task: binary
labels:
- 'False'
- 'True'
label_type: bool
link: probability
link_slope: 1.0
exact_trees: false
reference_rows: 0
background_rows: 0
columns: []
network:
  layers: []
  default_layer: ''
  obstacles:
    shap: it is a logic program, so ask `rules explain` for a proof
    lime: it is a logic program, so ask `rules explain` for a proof
    occlusion: it is a logic program, so ask `rules explain` for a proof
    anchors: it is a logic program, so ask `rules explain` for a proof
    saliency: it is a logic program, so ask `rules explain` for a proof
    smoothgrad: it is a logic program, so ask `rules explain` for a proof
    guided_backprop: it is a logic program, so ask `rules explain` for a proof
    integrated_gradients: it is a logic program, so ask `rules explain` for a proof
    deeplift: it is a logic program, so ask `rules explain` for a proof
    gradcam: it is a logic program, so ask `rules explain` for a proof
    lrp: it is a logic program, so ask `rules explain` for a proof
files:
  program.pl: 6c28151dd99f4805d6a7f5ae4b8d65cc5e4f81a1fb37664d1747ea65d39d714d
  background.pl: ed43a6c2c4b1a747d9559e2ecfc68e82209149126f987e74f33eba95fa3eebf3
digest: '16ab8895ce2625f70a25fbcb8548e09059165c3857ce8b931970ab146b1c200c'
