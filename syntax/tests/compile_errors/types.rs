use vcl::{Element, Matrix, Scalar, SparseMatrix, Vector, VectorRef, vcl};

fn ranks(a: Matrix<f32>, mut x: Vector<f32>) {
    let _ = vcl!(x = x * x);
    let _ = vcl!(a + x);
    let _ = vcl!(x / x);
    let _ = vcl!(x *= x);
    let _ = vcl!(x = a);
    let _ = vcl!(norm_2(a));
    let _ = vcl!(x[0, 0]);
}

fn elements<T: Element>(x: Vector<f32>, d: Vector<f64>, i: Vector<i32>, t: Vector<T>) {
    let _ = vcl!(x + d);
    let _ = vcl!(0.5 * i);
    let _ = vcl!(sqrt(t));
    let _ = vcl!(select(x, x, x));
}

fn operands(x: Vector<f32>, mut view: VectorRef<f32>, at: Scalar<f32>, name: char) {
    let _ = vcl!(view = x);
    let _ = vcl!(x[at]);
    let _ = vcl!(x + name);
}

fn sparse(s: SparseMatrix<f32>, a: Matrix<f32>) {
    let _ = vcl!(exp(s));
    let _ = vcl!(s + a);
}

fn containers<T>(v: Vec<Vector<f32>>, x: Option<Vector<f32>>, t: Vector<T>) {
    let _ = vcl!(2 * v[0]);
    let _ = vcl!(2 * x);
    let _ = vcl!(t + t);
}

fn immutable(x: &Vector<f32>) {
    let _ = vcl!(x = 0);
}

fn main() {}
