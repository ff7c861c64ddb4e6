//! What worker processes need of the operating system, and the standard library lacks.

pub use self::native::{kill_self, limit_memory};

#[cfg(unix)]
mod native {
    use rustix::process::{Resource, Signal, getpid, getrlimit, kill_process, setrlimit};

    /// Makes allocations past `bytes` fail, here and in any child. A lower limit stays in force.
    /// macOS accepts the limit, but does not apply it to mapped memory.
    pub fn limit_memory(bytes: u64) {
        let mut limit = getrlimit(Resource::Data);
        limit.current = Some(limit.current.map_or(bytes, |current| current.min(bytes)));
        setrlimit(Resource::Data, limit).ok();
    }

    /// Ends this process without running its exit handlers, in which a driver would wait for a
    /// kernel that hangs.
    pub fn kill_self() {
        kill_process(getpid(), Signal::KILL).ok();
    }
}

#[cfg(windows)]
mod native {
    use std::ptr;

    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
        SetInformationJobObject,
    };
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};

    /// Makes allocations past `bytes` fail, here and in any child. A lower limit stays in force.
    pub fn limit_memory(bytes: u64) {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_PROCESS_MEMORY;
        limits.ProcessMemoryLimit = bytes.try_into().unwrap_or(usize::MAX);
        let (class, len) = (JobObjectExtendedLimitInformation, size_of_val(&limits));
        // SAFETY: the pointer is to a local of this class and length. If the job cannot be made,
        // the later calls refuse its null handle.
        unsafe {
            let job = CreateJobObjectW(ptr::null(), ptr::null());
            SetInformationJobObject(job, class, (&raw const limits).cast(), len as u32);
            AssignProcessToJobObject(job, GetCurrentProcess());
        }
    }

    /// Ends this process without running its exit handlers, in which a driver would wait for a
    /// kernel that hangs.
    pub fn kill_self() {
        // SAFETY: a process's handle to itself is always valid.
        unsafe { TerminateProcess(GetCurrentProcess(), 1) };
    }
}
