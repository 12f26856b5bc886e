//! Follows the heads of the frames on a connection. hyper does not tell how many streams a client resets, nor whether
//! what it sends is an answer or only the echo of a ping.

const PREFACE_BYTES: usize = 24;
const HEAD_BYTES: usize = 9;
pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;

/// One direction of a connection.
#[derive(Default)]
pub struct Frames {
    /// What is left of the preface, or of the last frame.
    bytes_to_skip: usize,
    head: [u8; HEAD_BYTES],
    head_bytes: usize,
}

impl Frames {
    pub fn from_client() -> Self {
        Self { bytes_to_skip: PREFACE_BYTES, ..Self::default() }
    }

    /// Takes all the bytes, in pieces of any size. Returns how many frames of these kinds begin in this piece.
    pub fn scan(&mut self, mut bytes: &[u8], kinds: &[u8]) -> u32 {
        let mut count = 0;
        loop {
            let skipped = self.bytes_to_skip.min(bytes.len());
            self.bytes_to_skip -= skipped;
            let Some((&byte, rest)) = bytes[skipped..].split_first() else { return count };
            bytes = rest;
            self.head[self.head_bytes] = byte;
            self.head_bytes = (self.head_bytes + 1) % HEAD_BYTES;
            if self.head_bytes == 0 {
                let [high, middle, low, kind, ..] = self.head;
                self.bytes_to_skip = u32::from_be_bytes([0, high, middle, low]) as usize;
                count += u32::from(kinds.contains(&kind));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_frames_count_however_the_bytes_are_cut() {
        let reset = [0, 0, 4, 3, 0, 0, 0, 0, 1, 0, 0, 0, 8];
        let empty_settings = [0, 0, 0, 4, 0, 0, 0, 0, 0];
        let data_that_looks_like_one = [&[0, 0, 13, 0, 0, 0, 0, 0, 3][..], &reset].concat();
        let bytes =
            [&[3; PREFACE_BYTES][..], &empty_settings, &reset, &data_that_looks_like_one, &reset].concat();
        for size in 1..=bytes.len() {
            let mut frames = Frames::from_client();
            assert_eq!(bytes.chunks(size).map(|piece| frames.scan(piece, &[RST_STREAM])).sum::<u32>(), 2);
        }
    }
}
