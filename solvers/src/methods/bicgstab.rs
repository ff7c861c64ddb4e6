//! Van der Vorst's BiCGStab, preconditioned on the right.
//!
//! A coefficient that cannot be computed is taken as 0, and the iteration is finished before it is
//! judged. So one whose first half reaches the answer has converged, and `x` stays finite.

use super::Recurrence;

pub(super) const RECURRENCE: Recurrence = Recurrence {
    vectors: "shadow p r s t v y z",
    scalars: "alpha beta omega rho next shadow_v ts tt rr",
    start: "
        r = residual / scale;
        shadow = r; p = 0; v = 0;
        rho = 1; beta = 0; omega = 0;
    ",
    step: "
        p = r + beta * (p - omega * v);
        y = M(p);
        v = A(y);
        let shadow_v = dot(shadow, v);
        alpha = select(is_finite(rho / shadow_v), rho / shadow_v, 0);
        s = r - alpha * v;
        z = M(s);
        t = A(z);
        let ts = dot(t, s);
        let tt = dot(t, t);
        omega = select(tt == 0, 0, ts / tt);
        x += select(is_finite(omega), (scale * alpha) * y + (scale * omega) * z, 0);
        r = s - omega * t;
        let next = dot(shadow, r);
        let rr = dot(r, r);
        beta = (next / rho) * (alpha / omega);
        rho = next;
        let estimate = sqrt(rr);
        let divisor = omega;
        let indefinite = false;
        let broken = (beta == 0) | !is_finite(beta);
    ",
    confirmation: None,
};
