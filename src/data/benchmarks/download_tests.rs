//! Downloads from a server on loopback that answers each request as a test scripts it.

use super::*;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::sync::Mutex;
use tempfile::TempDir;

/// The checksums are the standard test vectors for "abc".
const SHA1: Checksum = Checksum::Sha1("a9993e364706816aba3e25717850c26c9cd0d89d");
const SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const REMOTE: Remote = Remote { base: "http://127.0.0.1:1", name: "set.zip", checksum: SHA1 };

#[derive(Clone)]
enum Answer {
    Body(Vec<u8>),
    Status(u16),
    BreaksOff,
    FallsSilent,
}

fn body(text: &str) -> Answer {
    Answer::Body(text.into())
}

/// An empty cache whose mirror gives these answers in turn, and then no longer listens.
fn cache_with(answers: Vec<Answer>) -> (Cache, TempDir) {
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), TempDir::new().unwrap());
    let mirror = Some(format!("http://{}/mirror/", listener.local_addr().unwrap()));
    thread::spawn(move || {
        for answer in answers {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let request: Vec<String> = stream
                .by_ref()
                .lines()
                .map(|line| line.unwrap())
                .take_while(|line| !line.is_empty())
                .collect();
            assert_eq!(request[0], "GET /mirror/set.zip HTTP/1.1");
            let (status, length, content) = match &answer {
                Answer::Body(content) => (200, content.len(), &content[..]),
                Answer::Status(status) => (*status, 0, &[][..]),
                Answer::BreaksOff | Answer::FallsSilent => (200, 3, &b"a"[..]),
            };
            let head =
                format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
            stream.get_mut().write_all(&[head.as_bytes(), content].concat()).unwrap();
            if matches!(answer, Answer::FallsSilent) {
                // Until the client gives up.
                io::copy(&mut stream, &mut io::sink()).ok();
            }
        }
    });
    (Cache { folder: folder.path().join("cache"), mirror, timeout: Duration::from_secs(1) }, folder)
}

fn fetched(cache: &Cache, remote: &Remote) -> Vec<u8> {
    fs::read(cache.fetch(remote, &|_| ()).unwrap()).unwrap()
}

#[test]
fn a_file_is_downloaded_once_with_progress() {
    let ((cache, _folder), events) = (cache_with(vec![body("abc")]), Mutex::new(Vec::new()));
    cache.fetch(&REMOTE, &|event| events.lock().unwrap().push(event)).unwrap();
    let finished = DataEvent::Downloading { file: "set.zip".to_owned(), done: 3, total: Some(3) };
    assert_eq!(events.into_inner().unwrap().last(), Some(&finished));
    assert_eq!(fetched(&cache, &Remote { checksum: Checksum::Sha256(SHA256), ..REMOTE }), b"abc");
}

#[test]
fn a_failing_or_silent_server_is_tried_again() {
    let (cache, _folder) = cache_with(vec![Answer::Status(503), Answer::FallsSilent, body("abc")]);
    assert_eq!(fetched(&cache, &REMOTE), b"abc");
}

#[test]
fn a_broken_download_leaves_nothing_behind_and_says_where_to_put_the_file() {
    let failures = [
        (vec![Answer::BreaksOff, Answer::BreaksOff, body("abd")], "checksum"),
        (vec![Answer::Status(404)], "404"),
        (Vec::new(), "cannot download"),
    ];
    for (answers, cause) in failures {
        let (cache, _folder) = cache_with(answers);
        let message = cache.fetch(&REMOTE, &|_| ()).unwrap_err().to_string();
        let (address, place) = (cache.mirror.unwrap() + "set.zip", cache.folder.join("set.zip"));
        assert!(
            [cause, &address, place.to_str().unwrap()].iter().all(|part| message.contains(part)),
            "{message}"
        );
        assert_eq!(fs::read_dir(&cache.folder).unwrap().count(), 0);
    }
}

#[test]
fn a_damaged_file_in_the_cache_is_replaced_and_gzip_is_judged_by_its_content() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    packer.write_all(b"abc").unwrap();
    let packed = packer.finish().unwrap();
    let (cache, _folder) = cache_with(vec![Answer::Body(packed.clone())]);
    fs::create_dir(&cache.folder).unwrap();
    fs::write(cache.folder.join("set.zip"), &packed[..12]).unwrap();
    assert_eq!(fetched(&cache, &Remote { checksum: Checksum::UnpackedSha256(SHA256), ..REMOTE }), packed);
}
