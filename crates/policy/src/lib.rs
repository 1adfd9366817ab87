//! Allow, deny, reads, writes and approval, decided beneath every route.
