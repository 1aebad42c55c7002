//! Runs cases, and hashes all that they give.

use alloc::format;

use refcube_interp::{Checks, Options, SimdLevel};
use refcube_ir::{Error, ErrorKind, Given, Prepared};
use sha2::{Digest, Sha256};

use crate::PackedCase;

/// Prints the SIMD level, then a line for each run of each case, then the SHA-256 of those lines.
///
/// Each case runs with and without checks. A run that needs a feature which this build lacks is `refused`.
pub fn write_digest(
    cases: impl Iterator<Item = Result<PackedCase, Error>>,
    simd: SimdLevel,
    mut print_line: impl FnMut(&str),
) -> Result<(), Error> {
    print_line(&format!("level {}", simd.name()));
    let (mut all, mut count) = (Sha256::new(), 0);
    for case in cases {
        let case = case?;
        for checks in [Checks::All, Checks::Bounds] {
            let result = match hash_run(&case, Options { checks, simd, ..Options::default() }) {
                Ok(hash) => base16ct::lower::encode_string(&hash.finalize()),
                Err(error) if error.kind() == ErrorKind::Unsupported => "refused".into(),
                Err(error) => return Err(error),
            };
            let line = format!("{result} {checks:?} {}", case.name);
            all.update(&line);
            print_line(&line);
        }
        count += 1;
    }
    print_line(&format!("digest {} of {count} cases", base16ct::lower::encode_string(&all.finalize())));
    Ok(())
}

fn hash_run(case: &PackedCase, options: Options) -> Result<Sha256, Error> {
    let mut values = case.values()?;
    let outcome = case.load(options)?.launch(values.launch())?;
    let mut hash = Sha256::new_with_prefix(format!("{:?}", (&outcome.findings, &outcome.printed)));
    for (_, given) in &values.arguments {
        if let Given::Tensor(tensor) = given {
            hash.update(tensor.bytes());
            hash.update(format!("{:?}", tensor.unwritten()));
        }
    }
    Ok(hash)
}
