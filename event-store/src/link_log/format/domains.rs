//! The events of the domain list, to their stored JSON and back.

use linkstone_domain::{
    Also, Base, Brand, Destination, DomainAdded, DomainEvent, DomainUrls, FileRef, Host, InvalidColor,
};

use super::{Encoded, json, parse, shapes::*, unknown};

pub fn encode_domain(event: &DomainEvent) -> Encoded {
    let name = |host: &Option<Host>| host.as_ref().map(Host::to_string);
    let url = |url: &Option<Destination>| url.as_ref().map(Destination::to_string);
    let added = |domain: &DomainAdded| DomainAddedV1 {
        host: name(&domain.host),
        alias_case: domain.alias_case.as_str().to_owned(),
    };
    match event {
        DomainEvent::AddedBeforeHostLists(domain) => json(1, "domain_added", 1, added(domain)),
        DomainEvent::Added(domain) => json(4, "domain_added", 2, added(domain)),
        DomainEvent::Removed(host) => {
            json(2, "domain_removed", 1, DomainRemovedV1 { host: host.to_string() })
        }
        DomainEvent::UrlsSet(host, urls) => {
            let set = DomainSetV1 {
                host: name(host),
                root_url: url(&urls.root),
                not_found_url: url(&urls.not_found),
            };
            json(2, "domain_set", 1, set)
        }
        DomainEvent::AlsoSet(host, Also { hosts, any_host }) => {
            let also = hosts.iter().map(Host::to_string).collect();
            json(4, "domain_also_set", 1, DomainAlsoSetV1 { host: name(host), also, any_host: *any_host })
        }
        DomainEvent::BaseAdded(Base { host, port, path }) => {
            let base = DomainBaseAddedV1 { host: host.to_string(), port: *port, path: path.clone() };
            json(4, "domain_base_added", 1, base)
        }
        DomainEvent::BrandSet(host, brand) => {
            let set = DomainBrandSetV1 {
                host: name(host),
                name: brand.name.clone(),
                logo: brand.logo.as_ref().map(encode_file),
                color: brand.color.map(|color| color.to_string()),
                language: brand.language.clone(),
            };
            json(4, "domain_brand_set", 1, set)
        }
        DomainEvent::WellKnownSet(host, files) => {
            let files = files.iter().map(|(name, file)| (name.clone(), encode_file(file))).collect();
            json(4, "domain_well_known_set", 1, DomainWellKnownSetV1 { host: name(host), files })
        }
    }
}

pub fn decode_domain(kind: &str, schema_version: u64, data: &str) -> Result<DomainEvent, String> {
    Ok(match (kind, schema_version) {
        ("domain_added", 1) => DomainEvent::AddedBeforeHostLists(decode_addition(parse(data)?)?),
        ("domain_added", 2) => DomainEvent::Added(decode_addition(parse(data)?)?),
        ("domain_removed", 1) => {
            DomainEvent::Removed(Host::from_stored(parse::<DomainRemovedV1>(data)?.host))
        }
        ("domain_set", 1) => {
            let DomainSetV1 { host, root_url, not_found_url } = parse(data)?;
            let urls = DomainUrls {
                root: root_url.map(Destination::from_stored),
                not_found: not_found_url.map(Destination::from_stored),
            };
            DomainEvent::UrlsSet(host.map(Host::from_stored), urls)
        }
        ("domain_also_set", 1) => {
            let DomainAlsoSetV1 { host, also, any_host } = parse(data)?;
            let hosts = also.into_iter().map(Host::from_stored).collect();
            DomainEvent::AlsoSet(host.map(Host::from_stored), Also { hosts, any_host })
        }
        ("domain_base_added", 1) => {
            let DomainBaseAddedV1 { host, port, path } = parse(data)?;
            DomainEvent::BaseAdded(Base { host: Host::from_stored(host), port, path })
        }
        ("domain_brand_set", 1) => {
            let DomainBrandSetV1 { host, name, logo, color, language } = parse(data)?;
            let color = color.map(|text| text.parse()).transpose();
            let color = color.map_err(|cause: InvalidColor| format!("its colour {cause}"))?;
            let brand = Brand { name, logo: logo.map(decode_file), color, language };
            DomainEvent::BrandSet(host.map(Host::from_stored), brand)
        }
        ("domain_well_known_set", 1) => {
            let DomainWellKnownSetV1 { host, files } = parse(data)?;
            let files = files.into_iter().map(|(name, file)| (name, decode_file(file))).collect();
            DomainEvent::WellKnownSet(host.map(Host::from_stored), files)
        }
        _ => return Err(unknown(kind, schema_version)),
    })
}

fn decode_addition(DomainAddedV1 { host, alias_case }: DomainAddedV1) -> Result<DomainAdded, String> {
    Ok(DomainAdded { host: host.map(Host::from_stored), alias_case: alias_case.parse()? })
}

fn encode_file(file: &FileRef) -> FileV1 {
    FileV1 { sha256: file.sha256.clone(), bytes: file.bytes }
}

fn decode_file(FileV1 { sha256, bytes }: FileV1) -> FileRef {
    FileRef { sha256, bytes }
}
