//! Tests of the analysis on the recorded compiler output for `sample.c`. They run no compiler.

mod counts;
mod fixture;
mod incremental;
mod inline_plan;
mod matching;
mod positions;
