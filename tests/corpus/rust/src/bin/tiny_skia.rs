//! Fills and strokes curves, and encodes the picture.

use tiny_skia::{FillRule, Paint, PathBuilder, Pixmap, Stroke, StrokeDash, Transform};

fn main() {
    let mut picture = Pixmap::new(300, 300).unwrap();
    for shape in 0..40u8 {
        let at = |step: u32| (u32::from(shape + 3) * step * 37 % 340) as f32 - 20.0;
        let mut path = PathBuilder::new();
        path.move_to(at(1), at(2));
        path.cubic_to(at(3), at(5), at(7), at(11), at(13), at(17));
        path.quad_to(at(19), at(23), at(29), at(31));
        path.push_circle(at(4), at(6), 5.0 + f32::from(shape));
        let (path, mut paint) = (path.finish().unwrap(), Paint::default());
        paint.set_color_rgba8(shape * 6, 200, 255 - shape * 5, 140);
        let turn = Transform::from_rotate(f32::from(shape % 4) * 9.0);
        picture.fill_path(&path, &paint, FillRule::Winding, turn, None);
        let dash = StrokeDash::new(vec![9.0, 4.0], 0.0).filter(|_| shape % 3 == 0);
        let stroke = Stroke { width: f32::from(shape % 5), dash, ..Stroke::default() };
        picture.stroke_path(&path, &paint, &stroke, turn, None);
    }
    println!("{}", picture.encode_png().unwrap().len());
}
