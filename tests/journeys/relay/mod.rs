//! The real relay on its pipes, with these tests in the engine's place.

mod authority;
mod doubt;
mod driver;
mod fixtures;
mod matrix;
mod merging;
mod pushing;
mod scene;
mod second_opinion;
mod setup;
