//! Conjugate gradients, in the arrangement of Chronopoulos and Gear.
//!
//! `q` stays equal to `A * p` by a recurrence, and so does the curvature `dot(p, q)`. All of an
//! iteration's sums are then taken together, in the kernel of its product.

use super::Recurrence;

pub(super) const RECURRENCE: Recurrence = Recurrence {
    vectors: "p q r z w",
    scalars: "alpha beta rz next zw rr",
    // The first trip moves nothing and only finds the coefficients, so it is not counted.
    start: "
        p = 0; q = 0; z = 0; w = 0;
        r = residual / scale;
        alpha = 0; beta = 0; rz = 0;
        steps = -1;
    ",
    step: "
        p = z + beta * p;
        q = w + beta * q;
        x += (scale * alpha) * p;
        r -= alpha * q;
        z = M(r);
        w = A(z);
        // The mention of w keeps these sums out of the update's kernel, which saves a launch.
        let next = dot(r + 0 * w, z);
        let rr = dot(r + 0 * w, r);
        let zw = dot(z, w);
        beta = select(rz == 0, 0, next / rz);
        rz = next;
        // This is next over the curvature, or 0 if that has changed sign.
        let length = next / (zw - select(alpha == 0, 0, beta * next / alpha));
        alpha = select(sign(alpha) * length < 0, 0, length);
        let estimate = sqrt(rr);
        let divisor = zw;
        let indefinite = (alpha == 0) | !is_finite(alpha) | (beta < 0);
        let broken = false;
    ",
    // The recurrence for the curvature cancels, so the change is checked against the definition.
    confirmation: Some(
        "
        q = A(p);
        alpha = dot(p, q);
        z = M(r);
        p = z + beta * p;
        q = A(p);
        zw = dot(p, q);
        stop = select((sign(alpha) * zw <= 0) | (beta < 0) | (rz == 0), 1, 0);
    ",
    ),
};
