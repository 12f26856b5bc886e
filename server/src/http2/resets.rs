//! Counts the streams that a client resets. hyper does not tell, so this follows the heads of the frames that it reads.

const PREFACE_BYTES: usize = 24;
const HEAD_BYTES: usize = 9;
const RST_STREAM: u8 = 3;

pub struct Resets {
    pub count: u32,
    /// What is left of the preface, or of the last frame.
    bytes_to_skip: usize,
    head: [u8; HEAD_BYTES],
    head_bytes: usize,
}

impl Resets {
    pub fn new() -> Self {
        Self { count: 0, bytes_to_skip: PREFACE_BYTES, head: [0; HEAD_BYTES], head_bytes: 0 }
    }

    /// Takes all that the client sends, in pieces of any size.
    pub fn scan(&mut self, mut bytes: &[u8]) {
        loop {
            let skipped = self.bytes_to_skip.min(bytes.len());
            self.bytes_to_skip -= skipped;
            let Some((&byte, rest)) = bytes[skipped..].split_first() else { return };
            bytes = rest;
            self.head[self.head_bytes] = byte;
            self.head_bytes = (self.head_bytes + 1) % HEAD_BYTES;
            if self.head_bytes == 0 {
                let [high, middle, low, kind, ..] = self.head;
                self.bytes_to_skip = u32::from_be_bytes([0, high, middle, low]) as usize;
                self.count += u32::from(kind == RST_STREAM);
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
            let mut resets = Resets::new();
            bytes.chunks(size).for_each(|piece| resets.scan(piece));
            assert_eq!(resets.count, 2);
        }
    }
}
