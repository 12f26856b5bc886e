//! The parts of the protocol that Linkstone uses. A `oneof` is written as optional fields, which is the same on
//! the wire.

use std::collections::HashMap;

macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty = [$($wire:tt)+],)* })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name { $(#[prost($($wire)+)] pub $field: $type,)* }
    )*};
}

messages! {
    StreamName {
        name: String = [string, tag = "3"],
    }
    Position {
        commit: u64 = [uint64, tag = "1"],
        prepare: u64 = [uint64, tag = "2"],
    }
    Id {
        halves: Option<IdHalves> = [message, optional, tag = "1"],
    }
    IdHalves {
        high: i64 = [int64, tag = "1"],
        low: i64 = [int64, tag = "2"],
    }

    ReadRequest {
        options: ReadOptions = [message, required, tag = "1"],
    }
    ReadOptions {
        stream: Option<FromRevision> = [message, optional, tag = "1"],
        all: Option<FromPosition> = [message, optional, tag = "2"],
        backwards: bool = [bool, tag = "3"],
        count: Option<u64> = [uint64, optional, tag = "5"],
        filter: Option<Filter> = [message, optional, tag = "7"],
    }
    FromRevision {
        stream: StreamName = [message, required, tag = "1"],
        revision: Option<u64> = [uint64, optional, tag = "2"],
        end: Option<()> = [message, optional, tag = "4"],
    }
    FromPosition {
        position: Option<Position> = [message, optional, tag = "1"],
        end: Option<()> = [message, optional, tag = "3"],
    }
    Filter {
        streams: Prefixes = [message, required, tag = "1"],
    }
    Prefixes {
        prefixes: Vec<String> = [string, repeated, tag = "2"],
    }
    ReadResponse {
        event: Option<ReadEvent> = [message, optional, tag = "1"],
        confirmation: Option<()> = [message, optional, tag = "2"],
        checkpoint: Option<Position> = [message, optional, tag = "3"],
        stream_not_found: Option<()> = [message, optional, tag = "4"],
    }
    ReadEvent {
        record: Record = [message, required, tag = "1"],
    }
    Record {
        id: Id = [message, required, tag = "1"],
        stream: StreamName = [message, required, tag = "2"],
        revision: u64 = [uint64, tag = "3"],
        prepare: u64 = [uint64, tag = "4"],
        commit: u64 = [uint64, tag = "5"],
        metadata: HashMap<String, String> = [map = "string, string", tag = "6"],
        custom_metadata: Vec<u8> = [bytes = "vec", tag = "7"],
        data: Vec<u8> = [bytes = "vec", tag = "8"],
    }

    AppendRequest {
        options: Option<AppendOptions> = [message, optional, tag = "1"],
        event: Option<Proposed> = [message, optional, tag = "2"],
    }
    AppendOptions {
        stream: StreamName = [message, required, tag = "1"],
        revision: Option<u64> = [uint64, optional, tag = "2"],
        no_stream: Option<()> = [message, optional, tag = "3"],
    }
    Proposed {
        id: Id = [message, required, tag = "1"],
        metadata: HashMap<String, String> = [map = "string, string", tag = "2"],
        custom_metadata: Vec<u8> = [bytes = "vec", tag = "3"],
        data: Vec<u8> = [bytes = "vec", tag = "4"],
    }
    AppendResponse {
        success: Option<Success> = [message, optional, tag = "1"],
        conflict: Option<Conflict> = [message, optional, tag = "2"],
    }
    Success {
        revision: Option<u64> = [uint64, optional, tag = "1"],
        position: Option<Position> = [message, optional, tag = "3"],
        no_position: Option<()> = [message, optional, tag = "4"],
    }
    BatchRequest {
        correlation: Id = [message, required, tag = "1"],
        options: AppendOptions = [message, required, tag = "2"],
        events: Vec<Proposed> = [message, repeated, tag = "3"],
    }
    BatchResponse {
        correlation: Id = [message, required, tag = "1"],
        error: Option<BatchError> = [message, optional, tag = "2"],
        success: Option<Success> = [message, optional, tag = "3"],
        stream: StreamName = [message, required, tag = "4"],
    }
    BatchError {
        code: i32 = [int32, tag = "1"],
    }
    Conflict {
        revision: Option<u64> = [uint64, optional, tag = "6"],
        no_stream: Option<()> = [message, optional, tag = "7"],
        expected_revision: Option<u64> = [uint64, optional, tag = "8"],
        expected_no_stream: Option<()> = [message, optional, tag = "11"],
    }

    Cluster {
        members: Vec<Member> = [message, repeated, tag = "1"],
    }
    Member {
        state: i32 = [int32, tag = "3"],
        is_alive: bool = [bool, tag = "4"],
        endpoint: Endpoint = [message, required, tag = "5"],
    }
    Endpoint {
        host: String = [string, tag = "1"],
        port: u32 = [uint32, tag = "2"],
    }

    Features {
        methods: Vec<Feature> = [message, repeated, tag = "1"],
        version: String = [string, tag = "2"],
    }
    Feature {
        method: String = [string, tag = "1"],
        service: String = [string, tag = "2"],
    }
}
