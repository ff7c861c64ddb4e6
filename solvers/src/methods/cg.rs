//! Conjugate gradients, in the arrangement of Chronopoulos and Gear.
//!
//! `q` stays equal to `A * p`, and `curvature` to `dot(p, q)`, by recurrences. All of an
//! iteration's sums are then taken together, in the kernel of its product.

use super::Recurrence;

pub(super) const RECURRENCE: Recurrence = Recurrence {
    vectors: "p q r z w",
    scalars: "alpha beta rz next zw rr curvature side",
    // The first trip moves nothing and only finds the coefficients, so it is not counted.
    start: "
        p = 0; q = 0; z = 0; w = 0;
        r = residual / scale;
        alpha = 0; beta = 0; rz = 0; curvature = 0; side = 0;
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
        next = dot(r + 0 * w, z);
        rr = dot(r + 0 * w, r);
        zw = dot(z, w);
        beta = select(rz == 0, 0, next / rz);
        curvature = zw - beta * beta * curvature;
        alpha = next / curvature;
        rz = next;
        side = select(side == 0, sign(curvature), side);
        let estimate = sqrt(rr);
        let divisor = curvature;
        let indefinite = (side * curvature <= 0) | (beta < 0) | (rz == 0);
        let broken = !is_finite(alpha);
    ",
    // The recurrence for the curvature cancels, so its sign is checked against the definition.
    confirmation: Some(
        "
        z = M(r);
        p = z + beta * p;
        q = A(p);
        curvature = dot(p, q);
        stop = select((side * curvature <= 0) | (beta < 0) | (rz == 0), 1, 0);
    ",
    ),
};
