//! What is converted on its way to the model: large images, web pages and a command's output.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use bingo_proptests::model::call;
use image::GrayImage;
use serde_json::json;

use crate::workbench::{BYPASS, KEY, Workbench};

#[test]
fn a_wide_image_is_scaled_with_its_shape_kept() {
    let bench = Workbench::new();
    GrayImage::new(4000, 40)
        .save(bench.project.join("a.png"))
        .unwrap();
    bench.ask(&["--image", "a.png"]).says("ok");
    let request = bench.model.state().requests[0].json.clone();
    let data = request["messages"][0]["content"][1]["source"]["data"]
        .as_str()
        .unwrap();
    let sent = image::load_from_memory(&BASE64_STANDARD.decode(data).unwrap()).unwrap();
    assert_eq!((sent.width(), sent.height()), (2000, 20));
}

#[test]
fn a_page_is_fetched_in_its_charset_and_with_no_key() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let site = thread::spawn(move || {
        let mut socket = listener.accept().unwrap().0;
        let mut head = [0; 4096];
        let length = socket.read(&mut head).unwrap();
        let page =
            b"HTTP/1.1 200 OK\r\nContent-Type: Text/HTML; charset=\"latin1\"\r\n\r\n<p>caf\xe9s";
        socket.write_all(page).unwrap();
        String::from_utf8_lossy(&head[..length]).into_owned()
    });
    let told = Workbench::new().try_tool("WebFetch", json!({"url": url, "offset": 2}), &[BYPASS]);
    assert_eq!(told.text, "fés");
    assert!(!site.join().unwrap().contains(KEY));
}

#[test]
fn clipped_output_is_kept_in_a_file_and_a_command_gets_no_editor() {
    let bench = Workbench::new();
    let lines = [
        "seq -f '\x1b[1m%g' 20000",
        "sed -n 10000p $TMPDIR/bingo-*/*; echo $GIT_EDITOR; cd /",
    ];
    bench.script(lines.map(|line| call("Bash", json!({"command": line}))));
    bench
        .sh(&format!("TMPDIR=~ GIT_EDITOR=vi bingo -p go {BYPASS}"))
        .says("ok");
    let told = bench.told();
    assert!(told[0].text.ends_with(".output for Read or Grep]"));
    assert!(
        told[1]
            .text
            .starts_with("10000\ntrue\n[A cd does not carry over"),
        "{told:?}"
    );
}

#[test]
fn a_command_for_another_directory_is_not_run_in_this_one() {
    let bench = Workbench::new();
    let run = |directory| {
        bench.try_tool(
            "Bash",
            json!({"cmd": "true", "workDir": directory}),
            &[BYPASS],
        )
    };
    assert!(run("sub").is_error && !run(".").is_error);
}
