//! Measures the machine code in an object file, an executable or an archive.

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, SectionKind};

/// Returns the size of the text sections in bytes. Other content, such as bitcode, counts as 0.
pub fn measure_code_size(bytes: &[u8]) -> u64 {
    let Ok(archive) = ArchiveFile::parse(bytes) else { return measure_object_code_size(bytes) };
    archive
        .members()
        .map_while(Result::ok)
        .filter_map(|member| member.data(bytes).ok())
        .map(measure_object_code_size)
        .sum()
}

fn measure_object_code_size(bytes: &[u8]) -> u64 {
    object::File::parse(bytes).map_or(0, |file| {
        let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
        code.fold(0, |sum, section| sum.saturating_add(section.size()))
    })
}
