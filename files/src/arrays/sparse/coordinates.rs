//! Matrix Market's coordinate form, read as a stream and parsed on all cores.

use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Error, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use rayon::prelude::*;
use vcl_sparse::{Csr, check_size};

use super::matrix::{Sparse, widen};
use crate::arrays::datum::Datum;
use crate::arrays::market::{Banner, Symmetry, ValueKind, both_triangles};
use crate::arrays::source::Source;

/// The bytes that one task parses.
const BLOCK_BYTES: u64 = 1 << 18;
/// The longest line that is sure to be read.
const MAX_LINE_BYTES: usize = 1 << 24;

/// Reads a file in coordinate form, or returns `None` for one in array form.
///
/// It drops the entries that add nothing to the rows that `select` picks from their number.
pub(in crate::arrays) fn read_coordinates(
    source: &Source,
    select: &dyn Fn(usize) -> Range<usize>,
) -> Result<Option<Sparse>> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    let mut blocks = Blocks {
        reader: decoder
            .utf8_passthru(true)
            .strip_bom(true)
            .build(source.stream()?),
        rest: Vec::new(),
        total: 0,
        limit: source.limit(),
    };
    let Some((header, lines, first)) = Header::read(&mut blocks)? else {
        return Ok(None);
    };
    let wanted = &select(header.extents[0]);
    let mut listed = Listed {
        lines,
        ..Listed::default()
    };
    let mut batch = vec![first];
    while !batch.is_empty() {
        // The next batch is read, and perhaps expanded, while this one is parsed.
        let mut appended = Ok(());
        let next = rayon::in_place_scope(|scope| {
            scope.spawn(|_| appended = listed.append(&batch, header, wanted));
            blocks.batch(4 * rayon::current_num_threads())
        });
        appended?;
        batch = next?;
    }
    let (
        Header {
            banner,
            extents: [rows, cols],
            count,
        },
        found,
    ) = (header, listed.found);
    ensure!(
        found == count,
        "its sizes promise {count} entries, but it holds {found}"
    );
    let matrix = Csr::from_triplets(rows, cols, listed.triplets)?;
    Ok(Some(Sparse {
        matrix: mirrored(matrix, banner.symmetry)?,
        elem: None,
        exact: banner.values == ValueKind::Integer,
        skipped: 0,
        beside_ties: listed.beside_ties,
    }))
}

/// Adds the mirror image of each entry off the diagonal.
fn mirrored(listed: Csr<f64>, symmetry: Symmetry) -> Result<Csr<f64>> {
    let sign = match symmetry {
        Symmetry::General => return Ok(listed),
        Symmetry::Symmetric => 1.0,
        Symmetry::Skew => -1.0,
    };
    let off_diagonal = || listed.triplets().filter(|(i, j, _)| i != j);
    let images =
        Vec::from_iter(off_diagonal().map(|(i, j, value)| (j as u32, i as u32, sign * value)));
    let images = Csr::from_triplets(listed.rows(), listed.cols(), images)?;
    let whole = listed.add(&images)?;
    if whole.nnz() < listed.nnz() + images.nnz()
        && let Some((i, j, _)) = off_diagonal().find(|&(i, j, _)| images.get(i, j).is_some())
    {
        return Err(both_triangles([i, j]));
    }
    Ok(whole)
}

/// A stream of text, cut at the ends of lines.
struct Blocks<R> {
    reader: R,
    /// The start of a line that the last block left unfinished.
    rest: Vec<u8>,
    total: u64,
    limit: u64,
}

impl<R: Read> Blocks<R> {
    fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let mut block = std::mem::take(&mut self.rest);
        loop {
            ensure!(
                block.len() <= MAX_LINE_BYTES,
                "a line is longer than the limit of {MAX_LINE_BYTES} bytes"
            );
            block.reserve(BLOCK_BYTES as usize);
            let read = self
                .reader
                .by_ref()
                .take(BLOCK_BYTES)
                .read_to_end(&mut block);
            let read = read.context("its data is damaged")? as u64;
            self.total += read;
            ensure!(
                self.total <= self.limit,
                "it expands to more than the limit of {} bytes; decompress it first",
                self.limit
            );
            if read < BLOCK_BYTES {
                return Ok((!block.is_empty()).then_some(block));
            }
            // A CR at the very end may be the first half of a CRLF.
            let whole = block.strip_suffix(b"\r").unwrap_or(&block);
            if let Some(end) = whole.iter().rposition(|byte| b"\r\n".contains(byte)) {
                self.rest = block.split_off(end + 1);
                return Ok(Some(block));
            }
        }
    }

    fn batch(&mut self, count: usize) -> Result<Vec<Vec<u8>>> {
        std::iter::from_fn(|| self.next().transpose())
            .take(count)
            .collect()
    }
}

/// Takes a line that ends in LF, CRLF or CR from the start of `text`.
fn take_line<'a>(text: &mut &'a str) -> Option<&'a str> {
    if text.is_empty() {
        return None;
    }
    let end = text.bytes().position(|byte| byte == b'\n' || byte == b'\r');
    let (line, rest) = text.split_at(end.unwrap_or(text.len()));
    *text = rest
        .strip_prefix("\r\n")
        .or(rest.get(1..))
        .unwrap_or_default();
    Some(line.trim())
}

#[derive(Clone, Copy)]
struct Header {
    banner: Banner,
    extents: [usize; 2],
    count: usize,
}

impl Header {
    /// Returns the header of a file in coordinate form, its number of lines, and the rest of its block.
    fn read(blocks: &mut Blocks<impl Read>) -> Result<Option<(Self, usize, Vec<u8>)>> {
        let (mut banner, mut number) = (None, 0);
        while let Some(block) = blocks.next()? {
            let mut text = &*String::from_utf8_lossy(&block);
            while let Some(line) = take_line(&mut text) {
                number += 1;
                match banner {
                    _ if line.is_empty() => {}
                    None => banner = Some(Banner::parse(line)?),
                    Some(Banner {
                        coordinate: false, ..
                    }) => return Ok(None),
                    Some(_) if line.starts_with('%') => {}
                    Some(banner) => {
                        let header =
                            Self::parse(banner, line).with_context(|| format!("line {number}"))?;
                        return Ok(Some((header, number, text.into())));
                    }
                }
            }
        }
        banner.context("it is empty")?;
        Err(Error::msg("it ends before its sizes"))
    }

    fn parse(banner: Banner, line: &str) -> Result<Self> {
        let (extents, count) = banner.sizes(line)?;
        check_size(extents[0], extents[1], count)?;
        Ok(Self {
            banner,
            extents,
            count,
        })
    }
}

/// The entries that some lines list.
#[derive(Default)]
struct Listed {
    lines: usize,
    /// How many they list, including those that were dropped.
    found: usize,
    triplets: Vec<(u32, u32, f64)>,
    beside_ties: Vec<([usize; 2], Datum)>,
}

impl Listed {
    fn append(&mut self, blocks: &[Vec<u8>], header: Header, wanted: &Range<usize>) -> Result<()> {
        let parse = |block: &Vec<u8>| {
            let mut part = Self::default();
            part.parse(block, header, wanted).map(|()| part)
        };
        let parts: Vec<_> = blocks.par_iter().map(parse).collect();
        for (block, part) in blocks.iter().zip(parts) {
            match part {
                Ok(part) if self.found + part.found <= header.count => {
                    (self.triplets.try_reserve(part.triplets.len()))
                        .context("its entries do not fit in host memory")?;
                    self.lines += part.lines;
                    self.found += part.found;
                    self.triplets.extend(part.triplets);
                    self.beside_ties.extend(part.beside_ties);
                }
                // Parsing the block again, in sequence, gives the error its line.
                _ => self
                    .parse(block, header, wanted)
                    .with_context(|| format!("line {}", self.lines))?,
            }
        }
        Ok(())
    }

    fn parse(
        &mut self,
        block: &[u8],
        Header {
            banner,
            extents,
            count,
        }: Header,
        wanted: &Range<usize>,
    ) -> Result<()> {
        let decoded = encoding_rs::UTF_8.decode_without_bom_handling(block).0;
        let (mut text, mut words) = (&*decoded, Vec::new());
        let is_plain = text.is_ascii() && !text.contains('\x0b');
        while let Some(line) = take_line(&mut text) {
            self.lines += 1;
            if line.is_empty() || line.starts_with('%') {
                continue;
            }
            words.clear();
            match is_plain {
                true => words.extend(line.split_ascii_whitespace()),
                false => words.extend(line.split_whitespace()),
            }
            let ([i, j], datum) = banner.entry(&words, extents)?;
            ensure!(self.found < count, "there are more than {count} entries");
            self.found += 1;
            let (value, image) = (widen(datum)?, banner.mirror([i, j], datum)?);
            if !(wanted.contains(&i) || image.is_some() && wanted.contains(&j)) {
                continue;
            }
            self.triplets.push((i as u32, j as u32, value));
            if matches!(datum, Datum::BesideTie { .. }) {
                self.beside_ties.push(([i, j], datum));
                self.beside_ties.extend(image.map(|image| ([j, i], image)));
            }
        }
        Ok(())
    }
}
