#!/bin/sh
# What `helm test` runs.
set -eu
whyserve model list --address "$ADDRESS"
whyserve jobs list --limit 1 --address "$ADDRESS"
if [ -n "$MODEL" ]; then
  whyserve explain --no-cache --address "$ADDRESS" -- "$MODEL" "$INPUT"
fi
if WHYSERVE_API_KEY=not-a-key whyserve model list --address "$ADDRESS" >/dev/null 2>&1; then
  echo "The gateway answered a caller with a wrong key." >&2
  exit 1
fi
