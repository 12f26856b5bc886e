use std::{net::IpAddr, path::Path};

use foldhash::HashMap;
use linkstone_domain::click::Country;
use maxminddb::{MaxMindDbError, PathElement::Key, Reader};

const MAX_REMEMBERED_RECORDS: usize = 16_384;

/// Countries from a MaxMind DB file, which is read into memory once.
pub(super) struct GeoIp {
    reader: Reader<Vec<u8>>,
    /// Decoding a record costs more than finding it, and many networks share one.
    by_offset: HashMap<usize, Country>,
}

impl GeoIp {
    pub fn open(path: &Path) -> Result<Self, MaxMindDbError> {
        Ok(Self { reader: Reader::open_readfile(path)?, by_offset: HashMap::default() })
    }

    pub fn country(&mut self, address: IpAddr) -> Country {
        let Ok(found) = self.reader.lookup(address) else { return Country::UNKNOWN };
        let Some(offset) = found.offset() else { return Country::UNKNOWN };
        if self.by_offset.len() == MAX_REMEMBERED_RECORDS {
            self.by_offset.clear();
        }
        *self.by_offset.entry(offset).or_insert_with(|| {
            // MaxMind and DB-IP nest the code; other makers keep it at the top.
            [&[Key("country"), Key("iso_code")][..], &[Key("country_code")], &[Key("country")]]
                .into_iter()
                .find_map(|path| found.decode_path::<&str>(path).ok().flatten())
                .map_or(Country::UNKNOWN, |code| Country::parse(code.as_bytes()))
        })
    }
}
