use vcl::{Matrix, Vector, vcl};

fn mistakes(a: Matrix<f32>, mut x: Vector<f32>, v: Vec<Vector<f32>>) {
    let _ = vcl!(x = sqr(x));
    let _ = vcl!(x = x.abs());
    let _ = vcl!(x = (x + x).len());
    let _ = vcl!(for i in 0..2 { x += v[i].len() as f32 });
    let _ = vcl!(if sum(x) > 0 { x = 0 });
    let _ = vcl!(let t: f32 = 1; x = t);
    let _ = vcl!(a*2.*a);
    let _ = vcl!(x = clamp(x, 0));
    let _ = vcl!(x = x +);
    let _ = vcl!(x + 1; x = 0);
    let _ = vcl!(let t = x; t = 0);
    let _ = vcl!(sum(x > 0));
    let _ = (a, &mut x, v);
}

fn main() {}
