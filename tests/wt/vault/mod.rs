//! Where saved work lives, how long it stays, and how it is dropped.

#[cfg(target_os = "linux")]
mod budget;
mod damage;
mod data_versions;
mod deleted_repositories;
mod forget;
#[cfg(target_os = "linux")]
mod forget_crashes;
mod growth;
mod location;
mod output_files;
mod random_retention;
mod random_steps;
mod retention;
mod upgrade;
