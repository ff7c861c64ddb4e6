//! `vcl features` and `vcl signature`.

#[cfg(unix)]
pub mod applications;
mod bad_input;
mod characterize;
mod cuda_files;
mod dialects;
mod formats;
mod templates;

use crate::folder::Folder;

const HEADER: &str = "functions,bbs,binOps,bitBinOps,vecOps,aggOps,loadOps,storeOps,otherOps,totalOps,gMemAcc,lMemAcc,pMemAcc";
const COPY: &str = "kernel void copy(global int* x, local int* y) {\n    y[0] = x[0];\n}\n";
/// The columns of [`COPY`]: one load from global memory, one store to local memory, and a return.
const COPY_ROW: &str = "1,1,0,0,0,0,1,1,1,3,1,1,0";
/// The same kernel as IR, which is read without running clang.
const COPY_IR: &str = "define spir_kernel void @copy(ptr addrspace(1) %x, ptr addrspace(3) %y) {
  %value = load i32, ptr addrspace(1) %x
  store i32 %value, ptr addrspace(3) %y
  ret void
}";

/// The CSV of a sweep in which every file holds [`COPY`].
fn copies(paths: &[&str]) -> String {
    let rows: String = paths
        .iter()
        .map(|path| format!("{path},{COPY_ROW}\n"))
        .collect();
    format!("kernel,{HEADER}\n{rows}")
}

fn column(rows: &serde_json::Value, pointer: &str) -> serde_json::Value {
    let cell = |row: &serde_json::Value| row.pointer(pointer).cloned().unwrap_or_default();
    rows.as_array().unwrap().iter().map(cell).collect()
}
