//! The losses that boosting descends, as functions of the residual `observed - predicted`.

use crate::numeric::stats::{mean, select_quantile};

#[derive(Clone, Copy, Debug)]
pub(super) enum Loss {
    Squared,
    /// The pinball loss. At 0.5 it is the absolute error.
    Quantile(f64),
    /// Squared within this distance, and absolute beyond it.
    Huber(f64),
    /// Huber's, with the distance at this quantile of each round's absolute residuals (Friedman 2001).
    AdaptiveHuber(f64),
}

impl Loss {
    pub const ABSOLUTE: Self = Self::Quantile(0.5);

    /// The loss of one round.
    pub fn settled(self, residuals: &[f64]) -> Self {
        let Self::AdaptiveHuber(share) = self else { return self };
        Self::Huber(select_quantile(
            &mut residuals.iter().map(|residual| residual.abs()).collect::<Vec<_>>(),
            share,
        ))
    }

    /// The best constant.
    pub fn base(self, targets: &[f64]) -> f64 {
        match self {
            Self::Squared => mean(targets),
            Self::Quantile(share) => select_quantile(&mut targets.to_vec(), share),
            Self::Huber(_) | Self::AdaptiveHuber(_) => select_quantile(&mut targets.to_vec(), 0.5),
        }
    }

    /// Turns residuals into the negative gradient of a settled loss.
    pub fn descend(self, residuals: &mut [f64]) {
        match self {
            Self::Squared | Self::AdaptiveHuber(_) => {}
            Self::Quantile(share) => residuals.iter_mut().for_each(|own| {
                *own = if *own == 0.0 { 0.0 } else { 2.0 * (share - f64::from(*own < 0.0)) }
            }),
            Self::Huber(reach) => {
                residuals.iter_mut().for_each(|own| *own = own.max(-reach).min(reach))
            }
        }
    }

    pub fn cost(self, residual: f64) -> f64 {
        match self {
            Self::Quantile(share) => residual * (share - f64::from(residual < 0.0)),
            Self::Huber(reach) if residual.abs() > reach => reach * (2.0 * residual.abs() - reach),
            _ => residual * residual,
        }
    }

    /// A leaf's value under a settled loss. The penalties `[λ, α]` shrink only a squared one's.
    pub fn leaf(
        self,
        residuals: impl Iterator<Item = f64>,
        [lambda, alpha]: [f64; 2],
        room: &mut Vec<f64>,
    ) -> f64 {
        if let Self::Squared = self {
            let (sum, count) =
                residuals.fold((0.0, 0), |(sum, count), residual| (sum + residual, count + 1));
            return (sum.abs() - alpha).max(0.0).copysign(sum) / (f64::from(count.max(1)) + lambda);
        }
        room.clear();
        room.extend(residuals);
        match self {
            _ if room.is_empty() => 0.0,
            Self::Quantile(share) => select_quantile(room, share),
            _ => {
                let median = select_quantile(room, 0.5);
                room.iter_mut().for_each(|residual| *residual -= median);
                self.descend(room);
                median + mean(room)
            }
        }
    }
}
