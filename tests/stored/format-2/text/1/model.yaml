# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 2
source: torch DistilBertForSequenceClassification
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: torch
task: multiclass
labels:
- '0'
- '1'
- '2'
label_type: int
link: softmax
link_slope: 1.0
exact_trees: false
reference_rows: 4
background_rows: 0
columns: []
text:
  max_tokens: 40
  fillers:
    mask: 4
    pad: 0
    unk: 1
network:
  layers: []
  default_layer: ''
  obstacles:
    lrp: LRP has no rule for 'distilbert.embeddings.LayerNorm' (layer_norm)
    gradcam: it has no convolutional layer
files:
  tokenizer.json: 6ac4e1d2a2cfa6f14acb79e4fec38c9b3d516ddf797a47b486255d1abea9f273
  checks.safetensors: c264321962e2dd48134c3209d22b348423b134d529a5615c07900f93059bc196
  reference.safetensors: 8d17666f9ab457d8fadbfe9a1e27ea503836a400e5294ce12c6024d5695da370
  network.safetensors: 6540a5b77f6bd25a9d9c9809dc3ba79f1291b4945306f39f1a5fbac36c9b050d
digest: 'd9b65a4cb687e2d13b03585e586cd9ab661f50d83633a20379702f4cfe07cdbd'
