.PHONY: chart-tools deploy-test

# conda-forge's Prometheus lacks promtool. Debian's is only unpacked, since installing it would start a server.
chart-tools:
	scripts/install-tools helm=kubernetes-helm kube-apiserver=kubernetes-server etcd
	@command -v promtool >/dev/null || ( mkdir -p .tools/bin && cd "$$(mktemp -d)" && trap 'rm -r "$$PWD"' EXIT && \
		{ apt-get download -qq prometheus || { apt-get update -qq && apt-get download -qq prometheus; }; } 2>/dev/null && \
		dpkg-deb --extract prometheus_*.deb . && cp usr/bin/promtool "$(CURDIR)/.tools/bin" \
	) || echo "Could not install promtool. Put it on PATH; what needs it cannot run." >&2

# What is too slow for `make test`. `ONLY=release` runs the tests whose names have that word.
deploy-test: install chart-tools
	scripts/install-tools redis-server initdb=postgresql strace prometheus nginx rclone docker-compose buildah netavark debootstrap
	PYTHONPATH="$(CURDIR)/tests$${PYTHONPATH:+:$$PYTHONPATH}" \
		$(BIN)/pytest -p conftest --timeout 1800 -k "$(ONLY)" deploy/tests
