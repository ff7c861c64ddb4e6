//! What a CUDA kernel takes from a multiprocessor, read from the report of `ptxas`.

/// The registers and memory that NVIDIA's assembler gave one kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// The kernel's symbol, which is mangled unless the kernel is `extern "C"`.
    pub symbol: String,
    /// 32-bit registers per thread.
    pub registers: u32,
    /// Bytes per thread that the code stores for want of registers.
    pub spill_store_bytes: u64,
    /// Bytes per thread that the code loads back.
    pub spill_load_bytes: u64,
    /// Bytes of stack per thread, callees included.
    pub stack_bytes: u64,
    /// Bytes of static shared memory per block.
    pub shared_bytes: u64,
}

impl Resources {
    /// Reads every kernel's figures from the output of `ptxas -v`, in the order reported.
    pub fn from_report(report: &str) -> Vec<Self> {
        let mut kernels: Vec<Self> = Vec::new();
        // The report interleaves the frames of device functions with those of kernels.
        let mut function = "";
        for line in report.lines() {
            if let Some((_, rest)) = line.split_once("Compiling entry function '") {
                function = rest.split('\'').next().unwrap_or_default();
                kernels.push(Self {
                    symbol: function.to_owned(),
                    ..Self::default()
                });
            } else if let Some((_, name)) = line.split_once("Function properties for ") {
                function = name.trim();
            } else if let Some(kernel) = kernels.last_mut()
                && kernel.symbol == function
            {
                line.split(',').for_each(|clause| kernel.read(clause));
            }
        }
        kernels
    }

    /// Reads a clause such as `Used 32 registers` or `16 bytes spill loads`.
    fn read(&mut self, clause: &str) {
        let number_before = |unit: &str| {
            let rest = clause.trim_end().strip_suffix(unit)?;
            rest.split_whitespace().last()?.parse::<u64>().ok()
        };
        if let Some(registers) = number_before("registers") {
            self.registers = u32::try_from(registers).unwrap_or(u32::MAX);
        }
        for unit in ["bytes stack frame", "bytes cumulative stack size"] {
            self.stack_bytes = self.stack_bytes.max(number_before(unit).unwrap_or(0));
        }
        for (unit, field) in [
            ("bytes spill stores", &mut self.spill_store_bytes),
            ("bytes spill loads", &mut self.spill_load_bytes),
            ("bytes smem", &mut self.shared_bytes),
        ] {
            *field = number_before(unit).unwrap_or(*field);
        }
    }
}
