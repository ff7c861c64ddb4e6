# `make demo` and `make test` install what they need, and say what.

NVRTC := $(CURDIR)/target/tools/nvrtc/nvidia/cu13/lib
PYTHON_TOOLS := $(CURDIR)/target/tools/python

.PHONY: demo test lint

demo:
	@scripts/install demo
	cargo run --release --features llvm --example demo

test:
	@scripts/install test
	VCL_NVRTC="$${VCL_NVRTC:-$(NVRTC)}" VCL_REQUIRE=opencl cargo test --workspace --features llvm

lint:
	@scripts/install lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --workspace --no-deps
	$(PYTHON_TOOLS)/bin/ruff check benches
	$(PYTHON_TOOLS)/bin/ruff format --check benches
	$(PYTHON_TOOLS)/bin/mypy --strict --ignore-missing-imports --cache-dir target/mypy benches
