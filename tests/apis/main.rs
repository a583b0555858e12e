//! The four APIs, as a server on loopback and the scripted model see them.

mod answer;
mod calls;
mod client;
mod conversation;
mod damage;
mod environment;
mod extract;
mod file_limits;
mod judge;
mod media;
mod recordings;
mod remedies;
mod replies;
mod requests;
mod retries;
mod rig;
mod scripted;
mod server;
mod server_tools;
mod shapes;
mod stops;
mod streams;
mod syntax;
mod unicode;
mod waits;
mod wide;
