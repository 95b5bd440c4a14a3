//! What a compiler is told before any heap exists.

use rootwise_runtime::reference::{
    Header, PointerKind, Pointers, Routine, Shape, ShapeError, ShapeTable, Tagging, Tail,
};

/// A shape with these runs of refs, each an offset and a count.
pub(crate) fn shape(size: u32, runs: &[(u32, u32)], tail: Option<Tail>) -> Shape {
    let refs = |&(offset, count)| Pointers { offset, count, kind: PointerKind::Ref };
    Shape { size, pointers: runs.iter().map(refs).collect(), tail }
}

/// A tail whose length is the first field.
pub(crate) fn tail(element_size: u32, elements: Option<PointerKind>) -> Option<Tail> {
    let pointers =
        elements.map(|kind| Pointers { offset: 0, count: 1, kind }).into_iter().collect();
    Some(Tail { element_size, pointers, length_offset: 0 })
}

/// The same for elements with these runs of refs.
fn structs(element_size: u32, runs: &[(u32, u32)]) -> Option<Tail> {
    Some(Tail { element_size, pointers: shape(0, runs, None).pointers, length_offset: 0 })
}

#[test]
fn a_header_depends_only_on_its_index() {
    let mut table = ShapeTable::new();
    for index in 0..3 {
        assert_eq!(table.add(Shape::default()).ok(), Header::of_index(index));
    }
    assert_eq!(Header::of_index((1 << 30) - 1).map(Header::word), Some(i32::MAX));
    assert_eq!(Header::of_index(1 << 30), None);
}

#[test]
fn sizes_count_the_header_and_round_up() {
    assert_eq!(shape(0, &[], None).allocation_size(9), 8);
    assert_eq!(shape(12, &[], tail(1, None)).allocation_size(4), 24);
    assert_eq!(shape(12, &[], tail(1, None)).allocation_size(5), 32);
}

#[test]
fn bad_shapes_are_refused() {
    let refs = Some(PointerKind::Ref);
    for (shape, error) in [
        (shape(16, &[(4, 1)], None), ShapeError::Misaligned(4)),
        (shape(12, &[], tail(8, refs)), ShapeError::Misaligned(12)),
        (shape(16, &[(8, u32::MAX)], None), ShapeError::OutOfBounds(8)),
        (shape(4, &[], tail(1, None)), ShapeError::OutOfBounds(0)),
        (shape(24, &[(8, 1), (0, 2)], None), ShapeError::Overlap(8)),
        (shape(8, &[(0, 1)], tail(1, None)), ShapeError::Overlap(0)),
        (shape(8, &[], tail(12, refs)), ShapeError::ElementSize(12)),
        (shape(8, &[], tail(0, None)), ShapeError::ElementSize(0)),
        (shape(8, &[], structs(16, &[(4, 1)])), ShapeError::Misaligned(4)),
        (shape(64, &[], structs(16, &[(8, 2)])), ShapeError::OutOfBounds(8)),
        (shape(8, &[], structs(24, &[(16, 1), (8, 2)])), ShapeError::Overlap(16)),
    ] {
        assert_eq!(ShapeTable::new().add(shape), Err(error));
    }
}

#[test]
fn a_tag_must_leave_the_address_alone() {
    assert_eq!(Tagging::new(7, 1), Some(Tagging::default()));
    assert_eq!(Tagging::new(15, 1), None);
    assert_eq!(Tagging::new(1, 2), None);
}

#[test]
fn routines_are_found_by_symbol() {
    for &routine in Routine::ALL {
        assert_eq!(Routine::from_symbol(routine.symbol()), Some(routine));
    }
    assert_eq!(Routine::from_symbol("printf"), None);
}
