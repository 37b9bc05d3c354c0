//! Decomposes LLVM's inline threshold for a call. A remark has only the total, which is one of a
//! few base thresholds plus up to two bonuses.

use hotlens_engine::model::remark::inline::InlineDecision;

use crate::format::rich_text::{Paragraph, create_text};

const PGO_BASE_THRESHOLDS: [(i64, &str); 3] = [
    (75, "for the early inliner, which runs before the profile is read"),
    (3000, "for a call site that is hot in the profile"),
    (45, "for a call site that is cold in the profile"),
];
const BASE_THRESHOLDS: [(i64, &str); 8] = [
    (225, "by default"),
    (250, "at optimization level 3"),
    (325, "for a function that is declared inline"),
    (45, "for a call site that the compiler predicts to be cold"),
    (525, "at optimization level 3, for a locally hot call site"),
    (50, "when optimizing for size"),
    (5, "when optimizing for minimum size"),
    (0, "for a call on a path that never returns"),
];
/// LLVM subtracts this from the cost of the last call to an internal function, which makes the cost
/// negative.
const LAST_CALL_TO_STATIC_BONUS: i64 = 15_000;

pub(super) fn explain_threshold(
    decision: &InlineDecision,
    uses_profile: bool,
) -> Option<Paragraph> {
    let (cost, threshold) = decision.cost.zip(decision.threshold)?;
    let cost = if decision.inline_cost.is_none() {
        let base_cost = cost + LAST_CALL_TO_STATIC_BONUS;
        format!(
            "The cost is {base_cost}, minus the bonus of 15,000 for the last call to a static \
                 function."
        )
    } else {
        "LLVM's inline cost is about 5 per instruction.".into()
    };
    let breakdown = decompose_threshold(threshold, uses_profile)
        .unwrap_or("set by your flags or your target".into());
    Some(create_text(format!("{cost} The threshold is {breakdown}.")))
}

fn decompose_threshold(threshold: i64, uses_profile: bool) -> Option<String> {
    let pgo_bases = if uses_profile { &PGO_BASE_THRESHOLDS[..] } else { &[] };
    let bases = pgo_bases.iter().chain(&BASE_THRESHOLDS);
    // Try the combinations with fewer bonuses first, because they are more likely.
    let bonus_combinations = [(false, 0), (true, 0), (false, 2), (false, 1), (true, 2), (true, 1)];
    bonus_combinations.into_iter().find_map(|(is_single_block, vector_halves)| {
        let (base, cause) = bases.clone().find(|(base, _)| {
            let vector_bonus = [0, base * 3 / 2 - base * 3 / 4, base * 3 / 2][vector_halves];
            base + i64::from(is_single_block) * (base / 2) + vector_bonus == threshold
        })?;
        let single_block_bonus = if is_single_block {
            ", plus 50% for a callee that simplifies to one basic block"
        } else {
            ""
        };
        let vector_bonus =
            ["", ", plus 75% for its vector code", ", plus 150% for its vector code"]
                [vector_halves];
        Some(format!("{base} {cause}{single_block_bonus}{vector_bonus}"))
    })
}

#[cfg(test)]
mod tests {
    use super::decompose_threshold;

    #[test]
    fn decomposes_threshold_into_base_and_bonuses() {
        let describe = |threshold, uses_profile| {
            decompose_threshold(threshold, uses_profile).unwrap_or_default()
        };
        assert_eq!(describe(562, false), "225 by default, plus 150% for its vector code");
        assert!(
            describe(487, false)
                .starts_with("325 for a function that is declared inline, plus 50%")
        );
        assert!(describe(75, false).starts_with("50 when optimizing for size, plus 50%"));
        assert!(describe(112, true).starts_with("75 for the early inliner"));
        assert_eq!(describe(1234, true), "");
    }
}
