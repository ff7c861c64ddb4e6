//! Sparse matrices. The plain evaluator takes each as the dense matrix that it stands for.

mod cases;
mod operands;
mod random;
