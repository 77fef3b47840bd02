//! A connection between two borrowers as a socket and bytes, from which another process of the same build carries on.

use std::sync::Arc;
use std::time::Instant;

use borsh::{BorshDeserialize, BorshSerialize};
use zeroize::Zeroizing;

use super::flight::Flight;
use super::server::Server;
use crate::conn::{Address, Connection, PackedTransport, Transport};
use crate::protocol::{Awaited, Features};
use crate::session::{ConnectionState, ServerStatements};
use crate::sys::clock::{from_clock, to_clock};
use crate::sys::socket::Socket;

/// All but the connection and its state.
pub struct Extras {
    pub server: Arc<Server>,
    pub flight: Option<Flight>,
    pub sent: Instant,
    pub checked: Instant,
}

#[derive(BorshSerialize, BorshDeserialize)]
struct Head {
    features: Features,
    awaited: Vec<Awaited>,
    address: Address,
    id: u32,
    route: Option<u64>,
    server: Arc<Server>,
    flight: Option<Flight>,
    /// Opened, heard, sent and checked.
    times: [u64; 4],
}

/// Kept statements make way until the bytes fit in `room`. They end with the keys of TLS, if there are any.
pub fn pack(
    connection: Connection,
    state: &ConnectionState,
    extras: Extras,
    room: usize,
) -> (Socket, Zeroizing<Vec<u8>>) {
    let head = Head {
        features: connection.codec.features(),
        awaited: connection.codec.awaited().expect("it can move now").collect(),
        address: connection.address.clone(),
        id: connection.id,
        route: connection.route,
        server: extras.server,
        flight: extras.flight,
        times: [connection.opened, connection.heard, extras.sent, extras.checked].map(to_clock),
    };
    let mut bytes = borsh::to_vec(&(head, state)).expect("a Vec takes all");
    let (socket, transport) = connection.transport.pack();
    let transport_bytes = borsh::object_length(&transport).expect("it is small");
    let statements = state.statements.pack(room.saturating_sub(bytes.len() + transport_bytes));
    statements.serialize(&mut bytes).expect("a Vec takes all");
    // A Vec that grows would leave a copy of the keys behind.
    bytes.reserve_exact(transport_bytes);
    transport.serialize(&mut bytes).expect("a Vec takes all");
    (socket, bytes.into())
}

/// No more than `most_kept` statements stay kept.
pub fn unpack(socket: Socket, bytes: &[u8], most_kept: usize) -> Option<(Connection, ConnectionState, Extras)> {
    let (head, mut state, statements, transport): (Head, ConnectionState, _, PackedTransport) =
        borsh::from_slice(bytes).ok()?;
    state.statements = ServerStatements::unpack(statements, most_kept)?;
    let [opened, heard, sent, checked] = head.times.map(from_clock);
    let mut connection = Connection::new(Transport::unpack(socket, transport), head.address);
    connection.id = head.id;
    connection.route = head.route;
    connection.opened = opened?;
    connection.heard = heard?;
    connection.codec.agree(head.features);
    connection.codec.set_pipelining(head.server.peer.takes_pipelining());
    for awaited in head.awaited {
        connection.codec.expect(awaited);
    }
    Some((connection, state, Extras { server: head.server, flight: head.flight, sent: sent?, checked: checked? }))
}
