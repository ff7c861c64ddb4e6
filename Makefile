# Each target first installs what it needs and the machine lacks.

NVRTC := $(CURDIR)/target/tools/nvrtc/nvidia/cu13/lib
CUDA_HEADERS := $(CURDIR)/target/tools/cuda
PYTHON_TOOLS := $(CURDIR)/target/tools/python
# The example `gpt2` is left out for the sake of its hub's client, which is slow to build. The suite `runtime` tests its model.
TEST = CARGO_INCREMENTAL=0 VCL_NVRTC="$${VCL_NVRTC:-$(NVRTC)}" VCL_CUDA_HEADERS="$${VCL_CUDA_HEADERS:-$(CUDA_HEADERS)}" VCL_REQUIRE=opencl cargo test --workspace --exclude gpt2 --all-features
SUITES := $(notdir $(basename $(patsubst %/main.rs,%,$(wildcard tests/*.rs tests/*/main.rs */tests/*.rs */tests/*/main.rs))))

.PHONY: accuracy demo factorisations scaling tensors test test-conformance test-long-conformance test-others lint test-gpt2 test-intel-opencl test-scipy test-slurm test-windows

demo:
	@scripts/install demo
	cargo run --release --features llvm --example demo

test:
	@scripts/install test
	$(TEST) --tests --no-run
	@$(MAKE) --no-print-directory --jobs 3 --output-sync test-conformance test-long-conformance test-others

# PoCL compiles one kernel at a time in a process, so the longest suite runs as two, beside the others.
LONG := convolutions:: factorisations:: pairs:: sparse:: random::
test-conformance:
	$(TEST) --test conformance -- $(addprefix --skip ,$(LONG))

test-long-conformance:
	$(TEST) --test conformance -- $(LONG)

test-others:
	$(TEST) --lib --bins $(addprefix --test ,$(filter-out conformance,$(SUITES)))
	$(TEST) --doc

# Compares the GPT-2 example with `transformers`, on both published models, which it downloads.
test-gpt2:
	@scripts/install gpt2
	cargo build --release -p gpt2
	$(PYTHON_TOOLS)/bin/python examples/gpt2/check.py target/release/gpt2 distilbert/distilgpt2 openai-community/gpt2

# The conformance suite on a second implementation of OpenCL.
test-intel-opencl:
	scripts/intel-opencl

# Has SciPy read the sparse files that vcl writes.
test-scipy:
	@scripts/install scipy
	VCL_TEST_PYTHON=$(PYTHON_TOOLS)/bin/python cargo test --workspace --exclude gpt2 --all-features --test arrays -- --ignored scipy

# Runs a sweep under a Slurm on this machine, and cancels and kills parts of it.
test-slurm:
	@scripts/install slurm
	cargo build -p vcl-cli
	scripts/slurm target/debug/vcl

# The tests of the library and the command line, built for Windows and run under Wine.
test-windows:
	scripts/windows

# Checks every element function at millions of arguments, on every device.
accuracy:
	@scripts/install demo
	cargo test --release --test conformance -- --ignored over_millions_of_arguments

# Runs every case of the language's tensors, functions and loops on OpenCL CPUs too, under drawn profiles.
tensors:
	@scripts/install demo
	VCL_TEST_PROFILES=2 cargo test --release --test conformance -- --include-ignored --skip both_tensor_core_engines agree_with pairs:: passes:: statements:: symmetric::

# Checks LAPACK's ratios for every solve and factorisation, at sizes around every block's, on every device.
factorisations:
	@scripts/install demo
	cargo test --release --test conformance -- --include-ignored factorisations::

# Checks multigrid's iterations and memory on Poisson's equation, from 10^5 to 10^7 unknowns.
scaling:
	@scripts/install demo
	cargo test --release -p vcl-solvers --test solvers -- --ignored --nocapture at_every_size

lint:
	@scripts/install lint
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features -- -D warnings
	cargo clippy --workspace --exclude gpt2 --exclude tutorials --no-default-features -- -D warnings
	scripts/packages contents
	RUSTDOCFLAGS="-D warnings" cargo doc --workspace --exclude gpt2 --exclude tutorials --no-deps
	$(PYTHON_TOOLS)/bin/ruff check --config benches/ruff.toml benches solvers/benches examples scripts/*.py
	$(PYTHON_TOOLS)/bin/ruff format --check --config benches/ruff.toml benches solvers/benches examples scripts/*.py
	$(PYTHON_TOOLS)/bin/mypy --strict --ignore-missing-imports --no-namespace-packages --cache-dir target/mypy benches examples/gpt2/check.py scripts/*.py
	$(PYTHON_TOOLS)/bin/mypy --strict --ignore-missing-imports --cache-dir target/mypy solvers/benches
