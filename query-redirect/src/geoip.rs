use std::{net::IpAddr, path::Path, sync::Arc};

use foldhash::HashMap;
use linkstone_domain::click::Country;
use maxminddb::{LookupResult, MaxMindDbError, PathElement::Key, Reader};

const MAX_REMEMBERED_RECORDS: usize = 16_384;

/// Countries from a MaxMind DB file, which is read into memory once. A clone shares the file.
#[derive(Clone)]
pub(crate) struct GeoIp {
    reader: Arc<Reader<Vec<u8>>>,
    /// Decoding a record costs more than finding it, and many networks share one.
    by_offset: HashMap<usize, Country>,
}

impl GeoIp {
    pub fn open(path: &Path) -> Result<Self, MaxMindDbError> {
        Ok(Self { reader: Reader::open_readfile(path)?.into(), by_offset: HashMap::default() })
    }

    pub fn country(&self, address: IpAddr) -> Country {
        self.reader.lookup(address).map_or(Country::UNKNOWN, |found| decode(&found))
    }

    /// Like [`GeoIp::country`], and faster for one who asks often.
    pub fn remembered_country(&mut self, address: IpAddr) -> Country {
        let Ok(found) = self.reader.lookup(address) else { return Country::UNKNOWN };
        let Some(offset) = found.offset() else { return Country::UNKNOWN };
        if self.by_offset.len() == MAX_REMEMBERED_RECORDS {
            self.by_offset.clear();
        }
        *self.by_offset.entry(offset).or_insert_with(|| decode(&found))
    }
}

/// MaxMind and DB-IP nest the code; other makers keep it at the top.
fn decode(found: &LookupResult<Vec<u8>>) -> Country {
    [&[Key("country"), Key("iso_code")][..], &[Key("country_code")], &[Key("country")]]
        .into_iter()
        .find_map(|path| found.decode_path::<&str>(path).ok().flatten())
        .map_or(Country::UNKNOWN, |code| Country::parse(code.as_bytes()))
}
