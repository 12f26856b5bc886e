//! libFuzzer on the target that `LINKSTONE_FUZZ_TARGET` names. `scripts/fuzz` builds and runs it.

#![no_main]

use std::{env, panic, sync::LazyLock};

use linkstone_fuzz::{Check, TARGETS};

static CHECK: LazyLock<Check> = LazyLock::new(|| {
    let wanted = env::var("LINKSTONE_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(name, _)| *name == wanted).expect("LINKSTONE_FUZZ_TARGET names a target").1
});

// libFuzzer's own hook ends the run at any panic. Without it, one that the product catches is no finding.
libfuzzer_sys::fuzz_target!(init: drop(panic::take_hook()), |input: &[u8]| {
    CHECK(input);
});
