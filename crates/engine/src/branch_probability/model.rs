//! The trained model: a neural network with one small hidden layer, from features to the log-odds
//! of an edge.
//!
//! It has no biases, so a score is exactly the sum of the features' contributions, and the largest
//! contributions are reported as reasons. `just fit` writes `weights.txt`.

use std::fmt;
use std::sync::LazyLock;

use enum_map::Enum;

use super::features::Feature;

pub const HIDDEN_WIDTH: usize = 32;

/// The weights of one input. Column 0 is linear. The other columns pass through a ReLU: odd columns
/// add to the score, and even columns subtract from it.
pub type WeightRow = [f32; HIDDEN_WIDTH];

/// A feature of the edge itself or, for a two-way branch, of its sibling edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum ModelInput {
    ThisEdge(Feature),
    SiblingEdge(Feature),
}

#[derive(Clone)]
pub struct BranchModel {
    /// Indexed by `ModelInput`.
    pub rows: Vec<WeightRow>,
}

pub static TRAINED_MODEL: LazyLock<BranchModel> =
    LazyLock::new(|| BranchModel::parse(include_str!("weights.txt")));

/// `weights.txt` stores weights in hundredths.
const WEIGHT_SCALE: f32 = 100.0;

impl BranchModel {
    pub fn empty() -> BranchModel {
        BranchModel { rows: vec![[0.0; HIDDEN_WIDTH]; enum_map::enum_len::<ModelInput>()] }
    }

    /// Parses `text`, which has one line per input, in order: its weights, then its name.
    pub fn parse(text: &str) -> BranchModel {
        let mut model = BranchModel::empty();
        for (row, line) in model.rows.iter_mut().zip(text.lines()) {
            let numbers = line.split(' ').map_while(|word| word.parse::<i16>().ok());
            for (weight, parsed) in row.iter_mut().zip(numbers) {
                *weight = f32::from(parsed) / WEIGHT_SCALE;
            }
        }
        model
    }

    /// Returns the score of an edge with `inputs`, and its gradient with respect to each column.
    pub fn compute_score(&self, inputs: impl Iterator<Item = usize>) -> (f32, WeightRow) {
        let mut sums = [0.0; HIDDEN_WIDTH];
        for input in inputs {
            for (sum, weight) in sums.iter_mut().zip(&self.rows[input]) {
                *sum += weight;
            }
        }
        let gradient = std::array::from_fn(|column| match column {
            0 => 1.0,
            _ if sums[column] <= 0.0 => 0.0,
            _ if column % 2 == 1 => 1.0,
            _ => -1.0,
        });
        (compute_dot_product(&sums, &gradient), gradient)
    }

    /// Returns the contribution of `input` to a score with `gradient`.
    pub(super) fn compute_contribution(&self, input: ModelInput, gradient: &WeightRow) -> f32 {
        compute_dot_product(&self.rows[input.into_usize()], gradient)
    }
}

fn compute_dot_product(first: &WeightRow, second: &WeightRow) -> f32 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

impl fmt::Display for BranchModel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (input, row) in self.rows.iter().enumerate() {
            let row = row.map(|weight| (weight * WEIGHT_SCALE).round() as i16);
            let used = row.iter().rposition(|&weight| weight != 0).map_or(0, |last| last + 1);
            row[..used].iter().try_for_each(|weight| write!(out, "{weight} "))?;
            writeln!(out, "{:?}", ModelInput::from_usize(input))?;
        }
        Ok(())
    }
}

#[test]
fn weights_match_feature_set() {
    assert!(TRAINED_MODEL.to_string() == include_str!("weights.txt"), "run `just fit`");
}
