//! Parses `.gcno` files, which hold the CFGs and lines of one unit but no calls or columns. They
//! are used when there is no compile command to replay.

use hotlens_engine::BlockId;
use hotlens_engine::model::function::Position;

use super::GcovArc;
use super::gcov_io::{GcovHeader, GcovReader, GcovRecord, TAG_FUNCTION};
use crate::cursor::Cursor;
use crate::file_names::FileNames;
use crate::{Error, Result};

const TAG_BLOCKS: u32 = 0x0141_0000;
const TAG_ARCS: u32 = 0x0143_0000;
const TAG_LINES: u32 = 0x0145_0000;
const ARC_ON_TREE: u32 = 1;
const ARC_FAKE: u32 = 2;

pub struct GcnoContents {
    pub header: GcovHeader,
    /// The compiler's working directory, which `files` are relative to.
    pub directory: String,
    pub files: Vec<String>,
    pub functions: Vec<GcnoFunction>,
}

#[derive(Default)]
pub struct GcnoFunction {
    pub symbol: String,
    pub ident: u32,
    pub checksum: u32,
    /// The file, first line and last line. `None` for a compiler-generated function.
    pub extent: Option<(u32, u32, u32)>,
    pub block_count: usize,
    pub arcs: Vec<GcovArc>,
    pub counters: Vec<(u32, u32)>,
    pub lines: Vec<(Position, BlockId)>,
}

pub fn parse_contents(bytes: &[u8]) -> Result<GcnoContents> {
    let mut records = GcovReader::open(bytes, b"gcno", "a GCC .gcno file")?;
    let mut header = records.cursor;
    let directory = records.read_string(&mut header)?;
    let _has_unexecuted_blocks = header.read_u32()?;
    records.cursor = header;
    let mut files = FileNames::default();
    let mut functions = Vec::<GcnoFunction>::new();
    while let Some(GcovRecord { tag, mut content, .. }) = records.read_record()? {
        match (tag, functions.last_mut()) {
            (TAG_FUNCTION, _) => functions.push(read_function(&records, &mut content, &mut files)?),
            (TAG_BLOCKS, Some(function)) => function.block_count = content.read_u32()? as usize,
            (TAG_ARCS, Some(function)) => function.read_arcs(&mut content)?,
            (TAG_LINES, Some(function)) => {
                function.read_lines(&records, &mut content, &mut files)?
            }
            _ => {}
        }
    }

    Ok(GcnoContents { header: records.header, directory, files: files.into_vec(), functions })
}

fn read_function<'a>(
    records: &GcovReader<'a>,
    content: &mut Cursor<'a>,
    files: &mut FileNames,
) -> Result<GcnoFunction> {
    let ident = content.read_u32()?;
    let _line_checksum = content.read_u32()?;
    let checksum = content.read_u32()?;
    let symbol = records.read_string(content)?;
    let is_artificial = content.read_u32()? != 0;
    let file = files.intern(&records.read_string(content)?);
    let first = content.read_u32()?;
    let _column = content.read_u32()?;
    let last = content.read_u32()?;
    let extent = (!is_artificial && first > 0).then_some((file, first, last));
    Ok(GcnoFunction { symbol, ident, checksum, extent, ..GcnoFunction::default() })
}

impl GcnoFunction {
    fn read_arcs(&mut self, content: &mut Cursor) -> Result<()> {
        let from = content.read_u32()?;
        while !content.rest.is_empty() {
            let to = content.read_u32()?;
            let flags = content.read_u32()?;
            self.arcs.push(GcovArc { from, to, is_fake: flags & ARC_FAKE != 0, is_ignored: false });
            if flags & ARC_ON_TREE == 0 {
                self.counters.push((from, to));
            }
        }
        Ok(())
    }

    fn read_lines<'a>(
        &mut self,
        records: &GcovReader<'a>,
        content: &mut Cursor<'a>,
        files: &mut FileNames,
    ) -> Result<()> {
        let block = content.read_u32()?;
        let mut file = None;
        if block as usize >= self.block_count {
            return Err(Error::malformed(format!(
                "`{}` has lines for the nonexistent block {block}",
                self.symbol
            )));
        }
        while !content.rest.is_empty() {
            match content.read_u32()? {
                0 => {
                    let name = records.read_string(content)?;
                    file = (!name.is_empty()).then(|| files.intern(&name));
                }
                line if let Some(file) = file => {
                    self.lines.push((Position { file, line, column: 0 }, BlockId::from_raw(block)));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
