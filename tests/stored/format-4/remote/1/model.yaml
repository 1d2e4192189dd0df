# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 4
source: remote V2 model
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: remote
task: regression
labels:
- '0'
label_type: int
link: identity
link_slope: 1.0
exact_trees: false
reference_rows: 3
background_rows: 3
columns:
- name: x0
  kind: number
- name: x1
  kind: number
- name: x2
  kind: number
remote:
  url: http://127.0.0.1:18431/v2/models/pinned
  layout: rows
  input: null
  output: null
  binary: true
  batch: 1024
  concurrency: 4
  timeout: 30.0
  host: null
  token_variable: null
  categorical: []
  slots: []
  classes: []
files:
  weights.safetensors: 89db58f759904b2bc0cd5ec6b09d8ee7131f4570a28a6cbab3f030525d961a99
  reference.safetensors: db629b2529cdb3302061afb355f8d657a1a552d631959c68616dce6b804e94b4
digest: 'e49914aa6d12b630f4e3f73ebd8686cbda4747fd39d327a0b1cfd6c6f508f028'
