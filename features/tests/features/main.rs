//! The library, through its public interface.

mod resources;
