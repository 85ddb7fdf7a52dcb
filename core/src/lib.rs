#![no_std]
extern crate jiff; extern crate similar; extern crate regex_automata; extern crate sha2; extern crate uuid; extern crate fastrand; extern crate glob_matcher; extern crate base64;
