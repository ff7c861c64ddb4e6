//! MINRES, after Paige and Saunders.
//!
//! Lanczos' process gives `v`, and `u` is `M * v` normalised. The rotation `c`, `s` keeps the
//! tridiagonal matrix factored, and `w` is the direction that the factor gives. The residual `r` is
//! updated too, since the method's own estimate is in the preconditioner's norm. `side` is -1 if
//! the preconditioner is negative definite.

use super::Recurrence;

pub(super) const RECURRENCE: Recurrence = Recurrence {
    vectors: "q r u v v_old w w_old z",
    scalars: "alpha beta beta_old vz side c s delta far pending_delta pending_far inverse phi rest largest rr",
    start: "
        v = residual / scale;
        r = v; v_old = 0; w = 0; w_old = 0;
        z = M(v);
        vz = dot(v, z);
        side = sign(vz);
        beta = select(vz == 0, 1, sqrt(abs(vz)));
        rest = beta; beta_old = 1; c = -1; s = 0; pending_delta = 0; pending_far = 0; largest = 0;
        u = (side / beta) * z;
    ",
    step: "
        q = A(u);
        alpha = dot(u, q);
        let fresh = q - (alpha / beta) * v - (beta / beta_old) * v_old;
        v_old = v;
        v = fresh;
        z = M(v);
        vz = dot(v, z);

        beta_old = beta;
        beta = sqrt(abs(vz));
        delta = c * pending_delta + s * alpha;
        let pivot = s * pending_delta - c * alpha;
        far = pending_far;
        pending_far = s * beta;
        pending_delta = -c * beta;
        let gamma = hypot(pivot, beta);
        largest = max(largest, hypot(alpha, beta));
        inverse = select(gamma > negligible * largest, 1 / gamma, 0);
        c = pivot * inverse;
        s = select(inverse == 0, 1, beta * inverse);
        phi = c * rest;
        rest *= s;

        let direction = inverse * (u - far * w_old - delta * w);
        w_old = w;
        w = direction;
        x += (scale * phi) * w;
        r = (s * s) * r - (phi * inverse) * v;
        u = select(beta > 0, side / beta, 0) * z;
        let rr = dot(r, r);
        let estimate = sqrt(rr);
        let divisor = largest;
        let indefinite = (side * vz < 0) | (side == 0);
        let broken = (inverse == 0) | (beta == 0);
    ",
    confirmation: None,
};
