#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| recipec::fuzz::source(bytes));
