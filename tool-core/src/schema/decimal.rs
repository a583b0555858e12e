//! JSON numbers, compared exactly and never through `f64`.

use std::cmp::Ordering;

/// `digits` times ten to the power of `exponent`, where `digits` has no trailing zero.
///
/// Digits past what a `u128` holds are dropped, and remembered only as being there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Decimal {
    /// -1, 0 or 1.
    sign: i8,
    digits: u128,
    exponent: i64,
    /// The power of ten of the first digit.
    pub(super) order: i64,
    /// How many digits were dropped, up to the last that is not zero.
    dropped: i64,
}

impl Decimal {
    /// Reads text that is exactly one JSON number.
    pub fn parse(text: &str) -> Option<Self> {
        Self::read(text.as_bytes()).filter(|(_, length)| *length == text.len()).map(|(number, _)| number)
    }

    /// The JSON number that `bytes` start with, and its length.
    #[inline(always)]
    pub fn read(bytes: &[u8]) -> Option<(Self, usize)> {
        let (sign, rest) = match bytes {
            [b'-', rest @ ..] => (-1, rest),
            rest => (1, rest),
        };
        let (whole, rest) = digits(rest)?;
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => digits(rest)?,
            _ => (&[][..], rest),
        };
        let (power, rest) = match rest {
            [b'e' | b'E', b'-', rest @ ..] => power(rest).map(|(power, rest)| (-power, rest))?,
            [b'e' | b'E', b'+', rest @ ..] | [b'e' | b'E', rest @ ..] => power(rest)?,
            _ => (0, rest),
        };
        if let [b'0', _, ..] = whole {
            return None;
        }

        // Zeros are held back until another digit follows, so that `digits` never ends in one.
        let (mut digits, mut zeros, mut length, mut dropped) = (0_u128, 0, 0, 0);
        for part in [whole, fraction] {
            for digit in part.iter().map(|byte| u128::from(byte - b'0')) {
                zeros += 1;
                if digit == 0 {
                    continue;
                }
                let step = if digits == 0 { 1 } else { zeros };
                let grown = match step {
                    1 if length < 38 => Some(digits * 10 + digit),
                    _ => shift(digits, step).and_then(|digits| digits.checked_add(digit)).filter(|_| dropped == 0),
                };
                match grown {
                    Some(grown) => (digits, zeros, length) = (grown, 0, length + step),
                    None => dropped = zeros,
                }
            }
        }
        let exponent = power + zeros - fraction.len() as i64;
        let number = Self { sign, digits, exponent, order: exponent + length - 1, dropped };
        Some((if digits == 0 { Self::default() } else { number }, bytes.len() - rest.len()))
    }

    pub fn is_integer(self) -> bool {
        self.exponent >= self.dropped
    }

    /// How many significant digits it has.
    pub fn length(&self) -> i64 {
        self.order - self.exponent + self.dropped + 1
    }

    /// Whether it is so near to zero, without being zero, that a float may lose digits of it.
    #[inline]
    pub fn is_tiny(&self) -> bool {
        self.order < f32::MIN_10_EXP.into()
    }

    pub fn to_f64(self) -> f64 {
        f64::from(self.sign) * format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(f64::INFINITY)
    }

    /// The plain digits of an integer whose size fits a `u128`.
    pub fn integer_text(self) -> Option<String> {
        let size = shift(self.digits, self.exponent).filter(|_| self.dropped == 0)?;
        Some(format!("{}{size}", if self.sign < 0 { "-" } else { "" }))
    }

    pub fn is_multiple_of(self, step: Self) -> bool {
        if self.digits == 0 {
            return true;
        }
        if step.digits == 0 || self.dropped != 0 || self.exponent < step.exponent {
            return false;
        }
        // The extra powers of ten cancel that many of the step's factors of two and of five.
        let mut rest = step.digits;
        for _ in 0..(self.exponent - step.exponent).min(128) {
            for factor in [2, 5] {
                if rest.is_multiple_of(factor) {
                    rest /= factor;
                }
            }
        }
        self.digits.is_multiple_of(rest)
    }

    /// Compares the sizes of two numbers whose first digits have the same power of ten.
    fn cmp_digits(&self, other: &Self) -> Ordering {
        let unit = self.exponent.min(other.exponent);
        let scaled = |n: &Self| shift(n.digits, n.exponent - unit).map_or((true, 0), |digits| (false, digits));
        (scaled(self), self.dropped != 0).cmp(&(scaled(other), other.dropped != 0))
    }
}

impl Ord for Decimal {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.sign.cmp(&other.sign).then_with(|| {
            let size = self.order.cmp(&other.order).then_with(|| self.cmp_digits(other));
            if self.sign < 0 { size.reverse() } else { size }
        })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn shift(digits: u128, places: i64) -> Option<u128> {
    (0..places).try_fold(digits, |digits, _| digits.checked_mul(10)).filter(|_| places >= 0)
}

/// Splits off a run of one or more digits.
#[inline]
pub(super) fn digits(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| bytes.split_at(count))
}

/// Splits off an exponent, held at a size that no text is long enough to cancel.
fn power(bytes: &[u8]) -> Option<(i64, &[u8])> {
    let (digits, rest) = digits(bytes)?;
    let add = |power: i64, digit: &u8| (power * 10 + i64::from(digit - b'0')).min(1 << 50);
    Some((digits.iter().fold(0, add), rest))
}

#[cfg(test)]
mod tests {
    use super::Decimal;

    fn number(text: &str) -> Decimal {
        Decimal::parse(text).unwrap()
    }

    #[test]
    fn only_json_numbers_are_read() {
        for text in ["", "-", "01", "1.", ".5", "+1", "1e", "1e+", "1 ", "0x1", "NaN", "1.2.3"] {
            assert_eq!(Decimal::parse(text), None, "{text}");
        }
    }

    #[test]
    fn order_is_exact_past_the_precision_of_a_double() {
        let long = format!("1.{}1", "0".repeat(60));
        let rising = [
            "-1e99999999999999999999",
            "-2",
            "-1.5",
            "0",
            "1e-400",
            "1",
            &long,
            "9007199254740992",
            "9007199254740993",
        ];
        assert!(rising.map(number).is_sorted_by(|a, b| a < b));
        assert_eq!(number("1.50e1"), number("15"));
        assert_eq!(number("-0.0"), number("0"));
        assert!(!number(&long).is_integer());
    }

    #[test]
    fn integers_get_their_plain_digits() {
        assert_eq!(number("9007199254740993.0").integer_text().unwrap(), "9007199254740993");
        assert_eq!(number("-12e2").integer_text().unwrap(), "-1200");
        assert_eq!(number(&u128::MAX.to_string()).integer_text().unwrap(), u128::MAX.to_string());
        assert_eq!(number("5.5").integer_text(), None);
    }

    #[test]
    fn multiples_are_decimal() {
        assert!(number("0.3").is_multiple_of(number("0.1")));
        assert!(number("1e30").is_multiple_of(number("0.25")));
        assert!(!number("0.35").is_multiple_of(number("0.1")));
        assert!(!number("1e30").is_multiple_of(number("3")));
    }
}
