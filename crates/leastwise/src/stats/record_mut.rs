//! Writing the figures of one fit.

use leastwise_core::{Real, Scalar};

/// One fit's record, for writing.
pub(super) struct RecordMut<'a> {
    pub values: &'a mut [f64],
    pub stride: usize,
    pub fit: usize,
}

impl RecordMut<'_> {
    #[inline]
    pub fn set(&mut self, figure: usize, value: f64) {
        self.values[figure * self.stride + self.fit] = value;
    }

    pub fn add(&mut self, figure: usize, value: f64) {
        self.values[figure * self.stride + self.fit] += value;
    }

    /// Sets the list of numbers that begins at figure `start`.
    #[inline]
    pub fn set_numbers<T: Scalar>(&mut self, start: usize, values: &[T]) {
        let parts: &[T::Real] = bytemuck::cast_slice(values);
        let places = self.values[start * self.stride..].chunks_exact_mut(self.stride);
        places.zip(parts).for_each(|(figure, part)| figure[self.fit] = part.widen());
    }

    /// Sets one of the numbers in the list that begins at figure `start`.
    #[inline]
    pub fn set_number<T: Scalar>(&mut self, start: usize, index: usize, value: T) {
        let figure = start + (index << u8::from(T::COMPLEX));
        self.set(figure, value.re().widen());
        if T::COMPLEX {
            self.set(figure + 1, value.im().widen());
        }
    }
}
