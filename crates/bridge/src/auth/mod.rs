//! Browser sign-in to remote servers.
