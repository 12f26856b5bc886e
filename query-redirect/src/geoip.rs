use std::{net::IpAddr, path::Path, sync::Arc};

use foldhash::HashMap;
use linkstone_domain::click::Country;
use maxminddb::{LookupResult, MaxMindDbError, PathElement::Key, Reader};

const MAX_REMEMBERED_RECORDS: usize = 16_384;

/// Places from a MaxMind DB file, which is read into memory once. A clone shares the file.
#[derive(Clone)]
pub(crate) struct GeoIp {
    reader: Arc<Reader<Vec<u8>>>,
    /// Decoding a record costs more than finding it, and many networks share one.
    by_record: HashMap<usize, Place>,
}

#[derive(Clone)]
pub(crate) struct Place {
    /// Where the file has it. Equal records are equal places.
    pub record: usize,
    pub country: Country,
    /// With its country, as in `Berlin, DE`.
    pub city: Option<String>,
}

impl GeoIp {
    pub fn open(path: &Path) -> Result<Self, MaxMindDbError> {
        Ok(Self { reader: Reader::open_readfile(path)?.into(), by_record: HashMap::default() })
    }

    pub fn country(&self, address: IpAddr) -> Country {
        self.reader.lookup(address).map_or(Country::UNKNOWN, |found| decode_country(&found))
    }

    /// For one who asks often.
    pub fn place(&mut self, address: IpAddr) -> Option<&Place> {
        let found = self.reader.lookup(address).ok()?;
        let record = found.offset()?;
        if self.by_record.len() == MAX_REMEMBERED_RECORDS {
            self.by_record.clear();
        }
        let decode = || {
            let country = decode_country(&found);
            let city = decode_city(&found).map(|name| format!("{name}, {}", country.as_str()));
            Place { record, country, city }
        };
        Some(self.by_record.entry(record).or_insert_with(decode))
    }
}

/// MaxMind and DB-IP nest the code; other makers keep it at the top.
fn decode_country(found: &LookupResult<Vec<u8>>) -> Country {
    [&[Key("country"), Key("iso_code")][..], &[Key("country_code")], &[Key("country")]]
        .into_iter()
        .find_map(|path| found.decode_path::<&str>(path).ok().flatten())
        .map_or(Country::UNKNOWN, |code| Country::parse(code.as_bytes()))
}

fn decode_city<'a>(found: &LookupResult<'a, Vec<u8>>) -> Option<&'a str> {
    [&[Key("city"), Key("names"), Key("en")][..], &[Key("city")]]
        .into_iter()
        .find_map(|path| found.decode_path::<&str>(path).ok().flatten())
        .filter(|name| !name.is_empty())
}
