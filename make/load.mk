.PHONY: load faults soak fuzz

# `make load ONLY="lime mixed"` runs some of loadtests/scenarios. Reports and plots go to build/load.
load: install
	$(BIN)/python -m loadtests.load $(ONLY)

# `make faults ONLY="redis or overload"` runs those whose names match.
faults: install
	scripts/install-tools redis-server
	$(BIN)/pytest loadtests/faults --capture=no --timeout=900 -k "$(ONLY)"

soak: install
	scripts/install-tools redis-server
	$(BIN)/python -m loadtests.soak $(MINUTES)

# The properties that `make test` checks, with many more messages.
fuzz: install
	WHYSERVE_FUZZ_CASES=400 $(BIN)/pytest tests/served/test_fuzz.py --timeout=3600
