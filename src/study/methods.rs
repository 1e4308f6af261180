//! The methods of a study in prose, written from its resolved config.

use super::Study;
use crate::data::Transform;
use crate::data::split::Scheme;
use crate::evaluate::intervals::Method;
use crate::models::Kind;
use crate::optimize::Search;
use crate::report::{Comparison, Exhibit, RankBy, listed};

fn protocol(study: &Study, first: &Comparison) -> Vec<String> {
    let Comparison { data, rows, test_rows, folds, repeats, .. } = first;
    let selection = &study.options.selection;
    let mut sentences = vec![format!("The table {data} gave {rows} usable rows.")];
    for (what, rules) in [
        ("Blank cells were filled", &selection.preparation.fill[..]),
        ("Columns were derived", &selection.preparation.derive),
        ("Rows were kept", selection.filter.as_slice()),
    ] {
        sentences.extend((!rules.is_empty()).then(|| format!("{what} by {}.", listed(rules))));
    }
    sentences.extend((*test_rows > 0).then(|| {
        format!("{test_rows} rows were set aside as a test part, which had no say in any choice.")
    }));
    let repeated = if *repeats > 1 { format!(", repeated {repeats} times") } else { String::new() };
    sentences.push(match first.split {
        _ if selection.fold_column.is_some() => format!("Models were compared on the {folds} folds that the table gives{repeated}."),
        Scheme::ThreeWay => "Models were compared on one validation part.".into(),
        Scheme::Loo => "Models were compared by leave-one-out cross-validation.".into(),
        Scheme::Sklearn => format!("Models were compared by {folds}-fold cross-validation{repeated}, with rows dealt as scikit-learn deals them."),
        other => format!("Models were compared by {folds}-fold cross-validation ({}){repeated}, in which rows with equal inputs shared a fold.", format!("{other:?}").to_lowercase()),
    });
    sentences.extend(first.families.iter().map(|own| match own.named {
        true => format!(
            "No split parted any of the {} families named by {}.",
            own.count,
            listed(&own.columns)
        ),
        false => format!(
            "A second cross-validation held out whole families, of which {} were found in {}.",
            own.count,
            listed(&own.columns)
        ),
    }));
    sentences.push(
        "Scaling, imputation, encoding and early stopping saw only each fit's training rows."
            .into(),
    );
    sentences.extend(selection.transform.filter(|&own| own != Transform::None).map(|_| {
        "Models learned the logarithm of the target, and were scored in its own units.".into()
    }));
    sentences
}

fn models(study: &Study, first: &Comparison) -> Vec<String> {
    let described = |spelling: &String| {
        let (name, kinds) = spelling.split_once('=').unwrap_or((spelling, spelling));
        let summaries = kinds
            .split('|')
            .filter_map(|kind| Kind::named(kind.trim()).ok())
            .filter_map(|kind| kind.description.summary.split([':', ';']).next());
        format!(
            "{name} ({})",
            summaries
                .map(|own| own[..1].to_lowercase() + &own[1..])
                .collect::<Vec<_>>()
                .join(", or ")
        )
    };
    let mut sentences = vec![format!(
        "The models were {}.",
        listed(&study.options.modelling.model.iter().map(described).collect::<Vec<_>>())
    )];
    let tuned: Vec<_> = first
        .models
        .iter()
        .filter_map(|own| Some((own.model.clone(), own.tuned.as_ref()?)))
        .collect();
    sentences.extend(tuned.iter().map(|own| own.1.trials.len()).max().map(|trials| {
        let search = match study.options.tuning.search.unwrap_or_default() {
            Search::Grid => "grid search",
            Search::Random => "random search",
            Search::Tpe => "a tree-structured Parzen estimator",
            Search::Bayes => "Bayesian optimisation",
            Search::Ssa => "sparrow search",
            Search::Doa => "dingo optimisation",
            Search::Ooa => "osprey optimisation",
            Search::Rime => "rime-ice optimisation",
        };
        format!(
            "The hyperparameters of {} were chosen by {search}, in up to {trials} trials scored by {} on {} inner folds of each fit's training rows, so the scores are nested.",
            listed(&tuned.iter().map(|own| own.0.clone()).collect::<Vec<_>>()),
            tuned[0].1.metric,
            study.options.tuning.inner_folds.unwrap_or_default()
        )
    }));
    sentences.push("Every hyperparameter and range is listed in study.toml.".into());
    sentences
}

fn inference(study: &Study, first: &Comparison) -> Vec<String> {
    let split = if first.rank_by == RankBy::Unseen { "on unseen families" } else { "out of fold" };
    let mut sentences = vec![format!(
        "Models were ranked by their pooled RMSE {split}, and differences were tested by the paired t-test with the correction of Nadeau and Bengio."
    )];
    let level = (1000.0 * study.options.calibration.level.unwrap_or_default()).round() / 10.0;
    sentences.extend(match study.options.calibration.method() {
        Method::Conformal => {
            Some(format!("{level}% prediction intervals came from scaled out-of-fold residuals."))
        }
        Method::Bootstrap => {
            Some(format!("{level}% prediction intervals came from resampled training residuals."))
        }
        Method::None => None,
    });
    sentences.extend(
        study
            .scrutiny
            .permutations
            .map(|runs| format!("The permutation test refitted {runs} times on shuffled targets.")),
    );
    sentences.extend(first.explanations.iter().map(|own| {
        format!(
            "{} was explained on {} rows by {}.",
            own.model,
            own.rows.len(),
            own.attribution.method
        )
    }));
    sentences.extend((!first.reduction.is_empty()).then(|| "For feature reduction, each fold ranked the inputs by mean |SHAP| on its own training rows.".into()));
    sentences.push(format!(
        "All of it ran in subgrade {} on {}, with seed {}.",
        env!("CARGO_PKG_VERSION"),
        first.device,
        first.seed
    ));
    sentences
}

pub(super) fn describe(study: &Study, exhibits: &[Exhibit]) -> String {
    let first = &exhibits[0].comparison;
    let mut sentences = protocol(study, first);
    sentences.splice(
        1..1,
        exhibits.iter().map(|own| {
            format!(
                "{} was predicted from {}.",
                own.comparison.target,
                listed(&own.comparison.features)
            )
        }),
    );
    [sentences, models(study, first), inference(study, first)].concat().join(" ")
}
