//! Coding agents and their hooks.

mod claude_trees;
mod hook_events;
mod hook_input;
mod outside_a_repository;
mod turns;
