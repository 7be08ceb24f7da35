//! Ages, as people type them.

/// In seconds.
pub fn parse(text: &str) -> Result<u64, &'static str> {
    // To humantime, `M` is a month; typed as an age, it is as likely a minute.
    let is_ambiguous = text
        .split(|c: char| !c.is_alphabetic())
        .any(|unit| unit == "M");
    let age = humantime::parse_duration(text.trim().to_lowercase().trim_end_matches(" ago"));
    age.ok()
        .filter(|_| !is_ambiguous)
        .map(|age| age.as_secs())
        .ok_or("write an age such as 90m, 2d or '1 week'")
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn ages_read_as_people_type_them() {
        let ages =
            ["0s", "90m", "1h30m", "2d", " 1 Week ", "3 days ago"].map(|age| parse(age).unwrap());
        assert_eq!(ages, [0, 5400, 5400, 172_800, 604_800, 259_200]);
    }

    #[test]
    fn a_doubtful_age_is_refused() {
        for age in ["", "7", "1M", "-1d", "soon"] {
            assert!(parse(age).is_err(), "{age}");
        }
    }
}
